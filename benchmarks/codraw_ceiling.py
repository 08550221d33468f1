"""Measure CoDraw's Recall@1 when every piece is right and only its position is noisy.

python -m benchmarks.codraw_ceiling ROOT [--art DIR]
"""

import argparse

import numpy as np

from builders.codraw import CoDraw, Recipe
from builders.codraw.steps import DrawingStep, split_steps
from shards.images.pixels import size_of
from timmodel.metrics.embeddings import pixel_embedding

SCATTERS = (10, 20, 30, 40)
"""Deviations along each axis, in pixels of the 500x400 canvas."""


def embedded(pictures: list[np.ndarray]) -> np.ndarray:
    found = pixel_embedding(size_of(pictures[0]), None).embed(pictures)
    vectors = np.stack([vector.values for vector in found], dtype=np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root")
    parser.add_argument("--art")
    options, random = parser.parse_args(), np.random.default_rng(0)
    builder = CoDraw(options.root, options.art, Recipe())
    draw, dialogues = builder.painter.draw, builder.plan(map).units["val"]
    found = (step for told in dialogues for step in split_steps(told.rounds, builder.recipe))
    steps = [(step, draw(step.source)) for step in found if isinstance(step, DrawingStep)]
    targets = embedded([draw(step.target, source).pixels for step, source in steps])
    for scatter in SCATTERS:
        pictures = []
        for step, source in steps:
            added = [
                piece._replace(x=random.normal(piece.x, scatter), y=random.normal(piece.y, scatter))
                for piece in step.target[len(step.source) :]
            ]
            pictures.append(draw((*step.source, *added), source).pixels)
        nearest = (embedded(pictures) @ targets.T).argmax(1)
        print(f"{scatter} pixels: {100 * np.mean(nearest == np.arange(len(steps))):.1f}")


if __name__ == "__main__":
    main()
