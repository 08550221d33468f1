"""One self-contained HTML page of scores and figures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from shards.files import write_atomically
from shards.labels import LabelSpace
from shards.pages import filled
from shards.pictures import data_uri
from shards.reader import Split
from timmodel.scoring.figures import Figures
from timmodel.scoring.layout import Summary

ALBUM_SAMPLES = 12


class Album:
    """A few of the samples at `positions`, each with every method's picture of it."""

    def __init__(self, split: Split, positions: Sequence[int], space: LabelSpace | None) -> None:
        self._split, self._positions, self._space = split, positions, space
        places = range(0, len(positions), max(1, len(positions) // ALBUM_SAMPLES))
        self._views: dict[int, list[tuple[str, str]]] = {n: [] for n in places[:ALBUM_SAMPLES]}

    def kept(self, name: str, pictures: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """A method's pictures pass through, one for each position."""
        for place, picture in enumerate(pictures):
            if place in self._views:
                space = self._space if picture.ndim == 2 else None
                self._views[place].append((name, data_uri(picture, space)))
            yield picture

    def __iter__(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        for place, views in self._views.items():
            caption, real = self._split[self._positions[place]].shown(self._space)
            yield caption, [(f"real {name}", data_uri(x)) for name, x in real.items()] + views


def write_page(
    path: Path,
    summary: Summary,
    figures: Mapping[str, Figures] | None = None,
    album: Album | None = None,
) -> None:
    values = {"summary": summary, "figures": figures or {}, "album": album or ()}
    write_atomically(path, filled("timmodel.scoring", "scores.html", **values))
