"""A source of your own: generated pictures of a square, and instructions to recolour it.

python examples/own_builder.py [OUT]
"""

import sys
from collections.abc import Iterator

import numpy as np

import timdata

SIDE, SQUARE = 64, 16
COLOURS = {"red": (220, 40, 40), "green": (40, 180, 60), "blue": (40, 80, 220)}


class Squares:
    """A builder has `about`, which goes into the manifest, and `plan`, which lists the work."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.about = timdata.About(
            source="squares",
            credit="Generated",
            licence="Apache-2.0",
            size=(SIDE, SIDE),
            recipe={"seed": seed},  # every option that affects the output
        )

    def plan(self, map: object) -> timdata.Plan[int]:
        """A unit of work is a scene's number here. For real data it could be a file's path."""
        scenes = {"train": list(range(200)), "test": list(range(200, 240))}
        scenes = timdata.with_val(scenes, links=lambda scene: [scene])
        return timdata.Plan(scenes, self.make, samples_per_unit=len(COLOURS) - 1)

    def make(self, split: str, scene: int) -> Iterator[timdata.Sample | timdata.Rejection]:
        """Turn one unit into samples. This runs in a worker, so it depends on the unit alone."""
        random = timdata.unit_random(self.seed, scene)
        x, y = random.integers(SIDE - SQUARE, size=2)
        background = np.full((SIDE, SIDE, 3), random.integers(160, 256), np.uint8)
        pictures = {name: background.copy() for name in COLOURS}
        for name, picture in pictures.items():
            picture[y : y + SQUARE, x : x + SQUARE] = COLOURS[name]
        source = pictures[random.choice(list(COLOURS))]
        for name, target in pictures.items():
            mask = timdata.difference_mask(source, target)
            if not mask.any():
                yield timdata.Rejection("already that colour")
                continue
            box = timdata.bounding_box((source != target).any(-1))
            meta = timdata.Meta(
                scene=str(scene), op="recolour", object="square", source_box=box, target_box=box
            )
            yield timdata.Sample(source, f"make the square {name}", target, mask, meta)


if __name__ == "__main__":
    manifest = timdata.run_build(Squares(), sys.argv[1] if sys.argv[1:] else "data/squares")
    for name, split in manifest.splits.items():
        print(f"{name}: {split.samples} samples")
