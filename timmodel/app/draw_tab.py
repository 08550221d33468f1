"""The tab in which a scene is drawn from typed phrases, with a stroke for each."""

from collections.abc import Callable
from functools import partial
from importlib.resources import files
from threading import Lock
from typing import Any

import gradio as gr
import numpy as np
from PIL import Image

from shards.images.sheets import data_uri
from shards.support.errors import InputError
from timmodel.app.views import AT_ONCE, file_uri, html
from timmodel.narration.narrator import Narrator
from timmodel.rendering.renderer import Renderer

MAX_POINTS = 500
"""A stroke with more points than this is subsampled."""

Strokes = tuple[tuple[str, list[list[float]]], ...]
"""A visitor's scene is a series of phrases, each with the points of its stroke."""


class DrawTab:
    def __init__(self, narrator: Narrator, renderer: Renderer | None) -> None:
        self._narrator, self._renderer, self._models = narrator, renderer, Lock()
        self._view((("a dog", []),))  # so that the first visitor's first stroke is a warm one

    def lay_out(self) -> None:
        strokes = gr.State(())
        with gr.Row(equal_height=True):
            phrase = gr.Textbox(
                label="Phrase",
                placeholder="Type a phrase, such as: a zebra. Then draw where it goes.",
                container=False,
                max_lines=1,
                scale=6,
                min_width=280,
            )
            anywhere = gr.Button("Add anywhere", min_width=160)
            undo, clear = gr.Button("Undo", min_width=80), gr.Button("Clear", min_width=80)
        message = gr.HTML(visible=False)
        script = (files("timmodel.app") / "templates" / "draw.js").read_text()
        pad = gr.HTML(self._view(()), js_on_load=script)
        shown = [strokes, phrase, message, pad]

        def drawn(strokes: Strokes, text: str, event: gr.EventData) -> tuple[Any, ...]:
            return self._respond(partial(_added, points=event.points), strokes, text)

        def on(events: list[Any], change: Callable[[Strokes, str], Strokes]) -> None:
            gr.on(events, partial(self._respond, change), [strokes, phrase], shown, **AT_ONCE)

        pad.input(drawn, [strokes, phrase], shown, **AT_ONCE)
        on([anywhere.click], partial(_added, points=[]))
        on([undo.click], lambda strokes, _: strokes[:-1])
        on([clear.click], lambda *_: ())

    def _respond(
        self, change: Callable[[Strokes, str], Strokes], strokes: Strokes, text: str
    ) -> tuple[Any, ...]:
        """Apply a change. A mistake gets a message, and leaves the scene and the phrase alone."""
        try:
            changed = change(strokes, text or "")
            view = self._view(changed)
        except InputError as error:
            message = gr.HTML(html("message", text=str(error)), visible=True)
            return gr.skip(), gr.skip(), message, gr.skip()
        phrase = "" if len(changed) > len(strokes) else gr.skip()
        return changed, phrase, gr.HTML(visible=False), view

    def _view(self, strokes: Strokes) -> str:
        if not strokes:
            return html("draw", parts=[], files={})
        with self._models:
            drawing = self._narrator.sketch(strokes)
            pictures = {"map": data_uri(drawing.labels, self._narrator.label_space)}
            if self._renderer:
                pictures["photo"] = file_uri(Image.fromarray(self._renderer.render(drawing.labels)))
        return html("draw", parts=drawing.parts, files=pictures)


def _added(strokes: Strokes, text: str, points: list[list[float]]) -> Strokes:
    if not text.strip():
        raise InputError("type a phrase first, and then draw where it goes")
    kept = np.linspace(0, len(points) - 1, min(len(points), MAX_POINTS)).astype(int)
    return (*strokes, (text, [points[place] for place in kept]))
