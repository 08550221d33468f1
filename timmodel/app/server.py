"""`timmodel serve`: put the tabs on one page, and listen."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from shards.locate import Shards
from shards.support.errors import InputError
from shards.support.files import PathLike, local_path
from timmodel.app.examples import load_examples
from timmodel.editing.editor import Editor
from timmodel.narration.narrator import Narrator
from timmodel.rendering.renderer import Renderer

if TYPE_CHECKING:
    from gradio import Blocks

MAX_UPLOAD_BYTES = 20 * 2**20
UPLOAD_FOLDER = "GRADIO_TEMP_DIR"
SWEEP_SECONDS = 600
"""An upload is deleted once it is read. One that never is goes after about this long."""


@contextmanager
def serve(
    run: PathLike,
    *,
    render: PathLike | None = None,
    examples: Shards | None = None,
    host: str = "127.0.0.1",
    port: int | None = None,
    device: str | None = None,
) -> Iterator[str]:
    """Serve an editor or a narrator while the `with` block lasts, and yield its URL.

    `examples` are shards of edits or photos. `port` is by default the first free one from 7860.
    """
    if not find_spec("gradio"):
        raise InputError("the editor needs Gradio: pip install gradio")
    model = Narrator(run, device) if _is_narrator(run) else Editor(run, device)
    if examples and isinstance(model, Narrator):
        raise InputError(f"--examples are for an editor, and {run} is a narrator. Leave them out.")
    renderer = Renderer(render, device) if render else None
    if renderer:
        renderer.check_space(model.label_space, run)
    offered = load_examples(examples, model.label_space)

    import gradio as gr

    from timmodel.app.draw_tab import DrawTab
    from timmodel.app.edit_tab import EditTab

    with _own_upload_folder():
        swept = SWEEP_SECONDS, SWEEP_SECONDS
        with gr.Blocks(title="timmodel", analytics_enabled=False, delete_cache=swept) as page:
            if isinstance(model, Narrator):
                with gr.Tab("Draw"):
                    DrawTab(model, renderer).lay_out()
            else:
                with gr.Tab("Edit"):
                    EditTab(model, renderer, offered).lay_out(page)
        with _listening(page, host, port) as url:
            yield url


def _is_narrator(run: PathLike) -> bool:
    try:
        return json.loads((local_path(run) / "config.json").read_bytes())["task"] == "narratives"
    except (OSError, ValueError, KeyError, TypeError):
        return False


@contextmanager
def _own_upload_folder() -> Iterator[None]:
    """Give Gradio a private folder: it serves all that is there, and its apps share the default."""
    with TemporaryDirectory(prefix="timmodel-") as folder:
        usual = os.environ.get(UPLOAD_FOLDER)
        os.environ[UPLOAD_FOLDER] = folder
        try:
            yield
        finally:
            del os.environ[UPLOAD_FOLDER]
            os.environ.update({UPLOAD_FOLDER: usual} if usual else {})


@contextmanager
def _listening(page: "Blocks", host: str, port: int | None) -> Iterator[str]:
    from gradio.themes import Base

    try:
        _, url, _ = page.launch(
            server_name=host,
            server_port=port,
            share=False,
            max_file_size=MAX_UPLOAD_BYTES,
            ssr_mode=False,
            mcp_server=False,
            enable_monitoring=False,
            footer_links=[],
            theme=Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            css=(files("timmodel.app") / "templates" / "app.css").read_text(),
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError:
        raise InputError(
            f"cannot listen on {host}:{port or 7860}. Choose another --port or --host."
        ) from None
    try:
        yield url
    finally:
        page.close(verbose=False)
