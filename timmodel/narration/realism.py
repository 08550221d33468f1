"""How real the pictures of narratives look, beside the photos that were narrated."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from shards.errors import InputError
from shards.images import as_rgb, open_image, resize, size_of
from shards.narratives import WORDS_ONLY
from shards.reader import Split
from shards.sample import Record
from timmodel.metrics.backbones import load_backbone
from timmodel.metrics.realism import Gaussian, inception_score
from timmodel.rendering.scores import MIN_FOR_INCEPTION_SCORE
from timmodel.scoring.methods import PICTURE_SUFFIXES


class Realism:
    def __init__(
        self, split: Split, positions: list[int], backbone: Path | str | None, device: str | None
    ) -> None:
        self._count = len(positions)
        if len(list(islice(_photos(map(split.record, positions)), 2))) < 2:
            raise InputError(
                "pictures are scored against photos, and under two of these narratives have one. "
                "Build with COCO's images in --coco."
            )
        self._network = network = load_backbone(backbone, device)
        self._size = size_of(split.record(0).image("layout"))
        real = network(_photos(map(split.record, positions))).features
        self._truth = Gaussian(real)
        self.protocol = {
            "photos": len(real),
            "size": list(self._size),
            "frechet": network.title("FID"),
            "inception_score": network.title("IS"),
            "weights": network.weights,
            "resize": network.resize,
        }

    def __call__(self, pictures: Iterable[np.ndarray]) -> dict[str, float]:
        features, logits = self._network(resize(picture, self._size) for picture in pictures)
        scores = {"frechet": Gaussian(features).distance(self._truth)}
        if logits.size and len(logits) >= MIN_FOR_INCEPTION_SCORE:
            scores["inception_score"], scores["inception_score_deviation"] = inception_score(logits)
        return scores

    def baselines(self, train: Split | None) -> dict[str, Any]:
        """As many other photos: the distance that the number of images leaves to any method."""
        if not train or len(list(islice(_photos(train.records()), 2))) < 2:
            return {}
        return {"real training photos": self(islice(_photos(train.records()), self._count))}


def pictures_in(folder: Path, keys: Iterable[str]) -> Iterator[np.ndarray]:
    """Checks at once that none is missing, and reads them when they are asked for."""
    if not folder.is_dir():
        raise InputError(f"{folder} is neither a narrator's run nor a folder of pictures")
    held = {path.stem: path for path in folder.iterdir() if path.suffix.lower() in PICTURE_SUFFIXES}
    if missing := [key for key in keys if key not in held]:
        raise InputError(
            f"{folder} is not a narrator's run, and lacks the pictures of {len(missing):,} "
            f"narratives, such as {missing[0]}.png"
        )
    return (as_rgb(open_image(held[key], held[key])) for key in keys)


def _photos(records: Iterable[Record]) -> Iterator[np.ndarray]:
    """Each image once, however many people narrated it."""
    seen = set()
    for record in records:
        if (meta := record.meta()).op != WORDS_ONLY and meta.scene not in seen:
            seen.add(meta.scene)
            if (photo := record.rgb("photo")).any():
                yield photo
