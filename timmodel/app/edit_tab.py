"""The tab in which an image is edited by instruction."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, Self

import cv2
import gradio as gr
import numpy as np
from PIL import Image

from shards.images.files import FORMATS, ImageFile, read_image
from shards.images.pixels import picture, size_of
from shards.images.sheets import mask_overlay
from shards.labels import LabelSpace
from shards.support.errors import InputError
from timmodel.app.examples import Example
from timmodel.app.views import AT_ONCE, file_uri, html, preview, shrunk
from timmodel.editing.editor import Edit, Editor
from timmodel.rendering.blending import check_photo
from timmodel.rendering.renderer import Renderer

MAX_PIXELS = 4096 * 3072
"""A small file can unpack to a huge picture, so the limit on bytes is not enough."""
MAX_EDITS = 30
"""A chain is limited to this many edits, since the server keeps each in memory for undo."""


def read_upload(file: str, space: LabelSpace | None) -> ImageFile:
    """Read an upload and delete it. An error gives the file's name, not its path on the server."""
    path = Path(file)
    try:
        with (
            suppress(OSError, Image.DecompressionBombError),  # `read_image` words these
            Image.open(path, formats=list(FORMATS.values())) as header,
        ):
            if header.width * header.height > MAX_PIXELS:
                raise InputError(f"{path} has over {MAX_PIXELS:,} pixels. Scale it down.")
        return read_image(path, space)
    except InputError as error:
        raise InputError(str(error).replace(str(path), path.name)) from None
    finally:
        path.unlink(missing_ok=True)


@dataclass(frozen=True, eq=False)
class History:
    image: ImageFile
    photo: np.ndarray | None = None
    edits: tuple[tuple[str, Edit], ...] = ()
    """Each edit is kept with its instruction."""

    @property
    def current(self) -> np.ndarray:
        return self.edits[-1][1].image if self.edits else self.image.pixels

    def after(self, instruction: str, edit: Edit) -> Self:
        if len(self.edits) >= MAX_EDITS:
            raise InputError(f"a chain holds {MAX_EDITS} edits. Download the result and upload it.")
        return replace(self, edits=(*self.edits, (instruction, edit)))

    def undone(self) -> Self:
        return replace(self, edits=self.edits[:-1])


class EditTab:
    """All visitors share this tab. Each one's own state is in the `History` of their session."""

    def __init__(
        self, editor: Editor, renderer: Renderer | None, examples: dict[str, Example]
    ) -> None:
        self._editor, self._renderer, self._examples = editor, renderer, examples
        self._space, self._models = editor.label_space, Lock()
        for name in list(examples)[:1]:  # so that the first visitor's first edit is a warm one
            self._view(self._edit(self._choose(None, name), "remove the nearest car"))

    def lay_out(self, page: gr.Blocks) -> None:
        history, names = gr.State(), list(self._examples)
        with gr.Row(equal_height=True):
            example = gr.Dropdown(names, label="Example", container=False, visible=bool(names))
            upload = gr.UploadButton("Upload a map" if self._space else "Upload an image")
            photo = gr.UploadButton("Add its real photo", visible=bool(self._renderer))
        with gr.Row(equal_height=True):
            instruction = gr.Textbox(
                label="Instruction",
                placeholder="Say what to change, such as: remove the nearest car",
                container=False,
                max_lines=1,
                scale=6,
                min_width=280,
            )
            apply = gr.Button("Edit", variant="primary", min_width=80)
            undo = gr.Button("Undo", min_width=80)
        message, view, downloads = gr.HTML(visible=False), gr.HTML(), gr.HTML()

        def on(events: list[Any], change: Callable[..., History], *inputs: Any) -> None:
            respond = partial(self._respond, change)
            shown = gr.on(
                events, respond, [history, *inputs], [history, message, view, downloads], **AT_ONCE
            )
            # Whole files take longer to encode than previews, so they follow.
            shown.then(self._downloads, history, downloads, trigger_mode="always_last", **AT_ONCE)

        on([apply.click, instruction.submit], self._edit, instruction)
        on([undo.click], lambda history: _opened(history).undone())
        on([upload.upload], lambda _, file: History(read_upload(file, self._space)), upload)
        on([photo.upload], self._add_photo, photo)
        if names:
            chosen = [page.load, example.input]
            on(chosen, self._choose, example)
            if any(offered.instruction for offered in self._examples.values()):
                gr.on(
                    chosen,
                    lambda name: self._examples[name].instruction,
                    example,
                    instruction,
                    **AT_ONCE,
                )

    def _respond(self, change: Callable[..., History], *inputs: Any) -> tuple[Any, ...]:
        """Apply a change. A mistake gets a message, and leaves the history as it was."""
        try:
            history = change(*inputs)
        except InputError as error:
            message = gr.HTML(html("message", text=str(error)), visible=True)
            return gr.skip(), message, gr.skip(), gr.skip()
        return history, gr.HTML(visible=False), self._view(history), ""

    def _choose(self, _: History | None, name: str) -> History:
        return History(self._examples[name].image, self._examples[name].photo)

    def _edit(self, history: History | None, instruction: str) -> History:
        history = _opened(history)
        with self._models:
            edit = self._editor.apply([history.current], [instruction or ""])[0]
        return history.after(instruction, edit)

    def _add_photo(self, history: History | None, file: str) -> History:
        history, photo = _opened(history), read_upload(file, None).pixels
        check_photo(photo, history.current)
        return replace(history, photo=photo)

    def _rendered(self, history: History, scale: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        assert self._renderer
        with self._models:
            if history.photo is None:
                return self._renderer.render(history.current, size=size_of(scale(history.current)))
            return self._renderer.retouch(
                scale(history.photo), history.image.pixels, history.current
            )

    def _view(self, history: History) -> str:
        edit, before = history.edits[-1][1] if history.edits else None, history.undone().current
        pictures = {"Before" if edit else "Input": preview(before, self._space)}
        if edit:
            pictures["Result"] = preview(edit.image, self._space)
        if edit and edit.mask is not None:
            under = picture(shrunk(before), self._space)
            lit = mask_overlay(under, cv2.resize(edit.mask, size_of(under)))
            pictures["Predicted mask"] = preview(lit)
        if self._renderer:
            title = "Rendered photo" if history.photo is None else "Real photo, with edits rendered"
            pictures[title] = preview(self._rendered(history, shrunk))
        return html("edit", pictures=pictures, heads=_heads(edit), edits=history.edits)

    def _downloads(self, history: History | None) -> str:
        if not history:
            return ""
        files = {"map" if self._space else "image": history.image.restored(history.current)}
        if self._renderer:
            files["photo"] = Image.fromarray(self._rendered(history, lambda pixels: pixels))
        return html("downloads", files={name: file_uri(image) for name, image in files.items()})


def _opened(history: History | None) -> History:
    if not history:
        raise InputError("choose an example or upload an image first")
    return history


def _heads(edit: Edit | None) -> dict[str, list[tuple[str, float]]]:
    """Pair each word with its attention weight, for each of the two heads."""
    if not edit:
        return {}
    heads = {"Where": edit.where_attention, "How": edit.how_attention}
    return {
        name: list(zip(edit.words, weights.tolist(), strict=True))
        for name, weights in heads.items()
        if weights is not None
    }
