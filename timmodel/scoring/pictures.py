"""The pictures of methods that have no one right answer, such as renderers and narrators."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from shards.images.files import read_image
from shards.images.sheets import data_uri
from shards.reader import Split
from shards.support.console import tracked
from timmodel.scoring.evaluation import Evaluation, file_keys, predictions_in, saving

ALBUM_SAMPLES = 12


class Album:
    """Each method's pictures of the samples at `positions` pass through here to be scored.

    On the way, those of `runs` are saved if that was asked for, and a few are kept for the page.
    """

    def __init__(
        self, evaluation: Evaluation, split: Split, positions: Sequence[int], runs: Collection[Path]
    ) -> None:
        self._names, self._split, self._positions = evaluation.names, split, positions
        self._saves, self._keys = evaluation.save_folders(runs), []
        folders = [path for path in self._names if path not in runs]
        if folders or self._saves:
            wanted = set(positions)
            self._keys = file_keys(r for n, r in enumerate(split.records(only=())) if n in wanted)
        self.folders = {folder: predictions_in(folder, self._keys) for folder in folders}
        places = range(0, len(positions), max(1, len(positions) // ALBUM_SAMPLES))
        self._views: dict[int, list[tuple[str, str]]] = {n: [] for n in places[:ALBUM_SAMPLES]}

    def read(self, folder: Path) -> Iterator[np.ndarray]:
        """Yield another method's pictures from its folder."""
        files = self.folders[folder]
        return self.kept(folder, (read_image(files[key], None).pixels for key in self._keys))

    def kept(self, method: Path, pictures: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        name, folder = self._names[method], self._saves.get(method)
        counted = tracked(f"Scoring {name}", pictures, len(self._positions))
        with saving(folder, self._split) as save:
            for place, picture in enumerate(counted):
                if folder:
                    save(self._keys[place], picture)
                if place in self._views:
                    space = self._split.space if picture.ndim == 2 else None
                    self._views[place].append((name, data_uri(picture, space)))
                yield picture

    def __iter__(self) -> Iterator[tuple[str, list[tuple[str, str]]]]:
        for place, views in self._views.items():
            caption, real = self._split[self._positions[place]].shown(self._split.space)
            yield caption, [(f"real {name}", data_uri(x)) for name, x in real.items()] + views
