"""`timmodel search`: edit an image, and find the targets nearest to the result."""

from pathlib import Path
from typing import Any

from shards.images.files import read_image
from shards.images.pixels import encode_png, picture, resize, size_of
from shards.images.sheets import captioned_grid
from shards.instructions import check_instruction
from shards.locate import Shards, open_shards
from shards.support.errors import InputError
from shards.support.files import PathLike, write_atomically
from shards.support.outputs import output_file
from timmodel.editing.scoring.embedding import choose_embedding
from timmodel.editing.scoring.methods import load_editor
from timmodel.editing.scoring.targets import ScoredSplit, Targets

SHEET_COLUMNS = 4


def search(
    run: PathLike,
    image: PathLike,
    instruction: str,
    shards: Shards,
    split: str = "test",
    *,
    top: int = 5,
    embedding: str | Path = "pixels",
    out: PathLike | None = None,
    device: str | None = None,
    seed: int | None = None,
) -> list[dict[str, Any]]:
    """Return the `top` nearest distinct targets in order. `out` gets a PNG of them and the edit."""
    check_instruction(instruction, "the instruction")
    if top < 1:
        raise InputError(f"--top must be 1 or more, not {top}")
    out = out and output_file(out, [".png"], [image])
    scored = ScoredSplit(open_shards(shards), split)
    editor = load_editor(Path(run), scored, device)
    source = read_image(Path(image), editor.label_space).pixels
    edited = editor.apply([source], [instruction], seed)[0].image
    targets = Targets(scored, choose_embedding(embedding, scored, device)[1])
    matches = next(targets.nearest([edited], top))
    samples = [scored.split[match.position] for match in matches]
    found = [
        {"key": s.key, "cosine": match.cosine, "scene": s.meta.scene, "instruction": s.instruction}
        for match, s in zip(matches, samples, strict=True)
    ]
    if out:
        captions = [f"{n}: {x['key']} ({x['cosine']:.4f})" for n, x in enumerate(found, 1)]
        images = [source, edited, *(sample.target for sample in samples)]
        cells = [
            (caption, [picture(resize(pixels, size_of(scored.example)), scored.space)])
            for caption, pixels in zip(["source", instruction, *captions], images, strict=True)
        ]
        write_atomically(Path(out), encode_png(captioned_grid(cells, across=SHEET_COLUMNS)))
    return found
