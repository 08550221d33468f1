"""`timmodel edit`: from an image file to an edited one."""

from collections.abc import Sequence
from pathlib import Path

from shards.errors import InputError
from shards.words import check_instruction
from timmodel.editor import Edit, Editor
from timmodel.images import read_image


def edit(
    run: Path | str | Editor,
    image: Path | str,
    instructions: str | Sequence[str],
    out: Path | str,
    *,
    seed: int | None = None,
    device: str | None = None,
) -> list[Edit]:
    """Apply instructions one after another, and save the result in the input's size and form."""
    image, out = Path(image), Path(out)
    instructions = [instructions] if isinstance(instructions, str) else instructions
    for text in instructions or [""]:
        check_instruction(text, "the instruction")
    if out.exists() and image.exists() and out.samefile(image):
        raise InputError(f"--out would replace the input, {image}. Choose another file.")
    editor = run if isinstance(run, Editor) else Editor(run, device)
    source = read_image(image, editor.label_space)
    pixels, edits = source.pixels, []
    for text in instructions:
        edits += editor.apply([pixels], [text], seed)
        pixels = edits[-1].image
    source.save(pixels, out)
    return edits
