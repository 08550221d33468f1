"""`timmodel edit`: from an image file to an edited one."""

from collections.abc import Sequence
from pathlib import Path

from shards.images.files import FORMATS, read_image
from shards.instructions import check_instruction
from shards.support.errors import InputError
from shards.support.outputs import output_file
from timmodel.editing.editor import Edit, Editor
from timmodel.rendering.files import read_photo, save_rendering
from timmodel.rendering.renderer import Renderer


def edit(
    run: Path | str | Editor,
    image: Path | str,
    instructions: str | Sequence[str],
    out: Path | str,
    *,
    render: Path | str | Renderer | None = None,
    photo: Path | str | None = None,
    map_out: Path | str | None = None,
    seed: int | None = None,
    device: str | None = None,
) -> list[Edit]:
    """Apply instructions one after another, and save the result in the input's size and format.

    With `render`, `out` gets the rendered photo and `map_out` the edited map. With the `photo`
    that the map shows, only the edited region is rendered, and the rest stays real.
    """
    instructions = [instructions] if isinstance(instructions, str) else instructions
    for text in instructions or [""]:
        check_instruction(text, "the instruction")
    if (photo or map_out) and not render:
        raise InputError("--photo and --map-out need --render, a run of `timmodel train-renderer`")
    out = output_file(out, FORMATS, [image, photo])
    map_out = map_out and output_file(map_out, FORMATS, [image, photo, out])
    editor = run if isinstance(run, Editor) else Editor(run, device)
    renderer = Renderer(render, device) if isinstance(render, Path | str) else render
    if renderer:
        renderer.check_space(editor.label_space, "the editor")
    source = read_image(image, editor.label_space)
    real = read_photo(photo, source.pixels)
    pixels, edits = source.pixels, []
    for text in instructions:
        edits += editor.apply([pixels], [text], seed)
        pixels = edits[-1].image
    if edited := map_out if renderer else out:
        source.save(pixels, Path(edited))
    if renderer:
        save_rendering(renderer, source.pixels, pixels, real, Path(out), seed or 0)
    return edits
