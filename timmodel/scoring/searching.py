"""`timmodel search`: edit an image, and find the targets nearest to the result."""

from pathlib import Path
from typing import Any

from shards.errors import InputError
from shards.files import write_atomically
from shards.image_files import read_image
from shards.images import encode_png, picture, resize, size_of
from shards.locate import Shards, open_shards
from shards.outputs import output_file
from shards.pictures import captioned_grid
from shards.words import check_instruction
from timmodel.scoring.embedding import choose_embedding
from timmodel.scoring.places import Place
from timmodel.scoring.targets import Targets, Trial

SHEET_COLUMNS = 4


def search(
    run: Place,
    image: Place,
    instruction: str,
    shards: Shards,
    split: str = "test",
    *,
    top: int = 5,
    embedding: str | Path = "pixels",
    out: Place | None = None,
    device: str | None = None,
    seed: int | None = None,
) -> list[dict[str, Any]]:
    """The `top` nearest distinct targets, best first. `out` takes a PNG of them and the edit."""
    from timmodel.editor import Editor

    check_instruction(instruction, "the instruction")
    if top < 1:
        raise InputError(f"--top must be 1 or more, not {top}")
    out = out and output_file(out, [".png"], [image])
    trial = Trial(open_shards(shards), split)
    editor = Editor(Path(run), device)
    editor.check_kind(trial.shards)
    source = read_image(Path(image), editor.label_space).pixels
    edited = editor.apply([source], [instruction], seed)[0].image
    targets = Targets(trial, choose_embedding(embedding, trial, device)[1])
    matches = next(targets.nearest([edited], top))
    samples = [trial.split[match.position] for match in matches]
    found = [
        {"key": s.key, "cosine": match.cosine, "scene": s.meta.scene, "instruction": s.instruction}
        for match, s in zip(matches, samples, strict=True)
    ]
    if out:
        captions = [f"{n}: {x['key']} ({x['cosine']:.4f})" for n, x in enumerate(found, 1)]
        images = [source, edited, *(sample.target for sample in samples)]
        cells = [
            (caption, [picture(resize(pixels, size_of(trial.example)), trial.space)])
            for caption, pixels in zip(["source", instruction, *captions], images, strict=True)
        ]
        write_atomically(Path(out), encode_png(captioned_grid(cells, across=SHEET_COLUMNS)))
    return found
