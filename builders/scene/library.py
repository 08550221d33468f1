"""The library holds the whole objects of many frames, to add them or to complete others with them.

Frames are indexed once, into a folder of the cache that is named after the files' content. It
holds a table, thumbnails and PNG images, which are memory-mapped so that processes share them.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
from filelock import FileLock

from builders.files import checksums
from builders.scene.analysis import analyse
from builders.scene.classes import KIND_OF_NAME, ObjectKind
from builders.scene.cutout import Cutout, CutoutPixels, candidates
from builders.scene.frames import FrameFiles
from builders.scene.objects import outline
from builders.scene.photo.compositing import ALPHA, lift
from builders.scene.photo.filters import blurred, grey
from builders.scene.photo.labelled import LabelledPhoto
from builders.scene.rules import CameraPrior, CutoutRules
from builders.scene.scene import window
from shards.images.pixels import resize, size_of
from shards.remote.cache import cache_folder
from shards.support.console import log, tracked
from shards.support.errors import InputError
from shards.support.files import write_atomically
from shards.support.pools import parallel_map
from shards.support.settings import fingerprint

VERSION = 3
"""The version rises whenever the same frames would give another index."""
RULES = CutoutRules(min_height=0.07)
MAX_FLAW = 0.12
"""An object is not indexed if more than this share of it, or of its outline, is hidden."""
ACCOMPANIED = 0.08
"""A person who would be parted from a pram or a suitcase counts as hidden by this much more."""
THUMBNAIL_SIDE = 40
"""A thumbnail stretches the object's box to this many pixels each way, inside an empty rim."""
THUMBNAIL = np.dtype((np.uint8, (THUMBNAIL_SIDE + 2, THUMBNAIL_SIDE + 2, 4)))
ROW = np.dtype(
    [
        ("frame", np.int32),
        ("instance", np.int32),
        ("kind", "U12"),
        ("height_m", float),
        ("bearing", float),
        ("flaw", float),
        ("size_error", float),
        ("aspect", float),
        ("height", np.int32),
        ("sharpness", float),
        ("light", float, 5),
        ("box", np.int32, 4),
        ("images", np.int64, (4, 2)),
    ]
)
"""A row describes one object. Its `images` are spans of bytes: labels, colours, matte and shadow.
An object from a frame with no photo has only the first, and a sharpness of 0."""

Indexed = tuple[np.ndarray, np.ndarray, list[bytes]]
"""An indexed object is its row, its thumbnail and its encoded images."""


class Library:
    """A library lends the whole objects of some frames. It is cheap to send to other processes."""

    def __init__(
        self, frames: Iterable[FrameFiles] | Mapping[str, FrameFiles], workers: int | None = None
    ) -> None:
        """Open the cached index of these frames, or make it on `workers` processes."""
        given = frames.values() if isinstance(frames, Mapping) else frames
        frames = sorted(given, key=lambda frame: frame.name)
        self.names = [frame.name for frame in frames]
        self.folder = cache_folder() / "cutouts" / _content_key(frames)
        if not self.folder.exists():
            _index(frames, self.folder, workers)

    def __getstate__(self) -> dict[str, object]:
        return {"names": self.names, "folder": self.folder}

    @cached_property
    def objects(self) -> np.ndarray:
        """Return the table, with one `ROW` for each object."""
        return np.array(self._mapped("objects", ROW))

    @cached_property
    def thumbnails(self) -> np.ndarray:
        """Return each object's colours and mask, as `retrieval.match_costs` takes them."""
        return self._mapped("thumbnails", THUMBNAIL)

    def of_kind(self, kind: ObjectKind, with_photo: bool) -> np.ndarray:
        """Say which objects are of a kind, and have pixels if a photo needs them."""
        return (self.objects["kind"] == kind.name) & (
            not with_photo or self.objects["sharpness"] > 0
        )

    def lacks(self, class_name: str, with_photo: bool) -> bool:
        """Say whether this is a known class, of which the library has no object to add."""
        kind = KIND_OF_NAME.get(class_name)
        return kind is not None and not self.of_kind(kind, with_photo).any()

    def from_frame(self, name: str) -> np.ndarray:
        """Say which objects come from the frame of that name."""
        return self.objects["frame"] == (self.names.index(name) if name in self.names else -1)

    def cutout(self, index: int) -> Cutout:
        """Return an object, with its pixels if its frame has a photo."""
        row = self.objects[index]
        spans = (self._images[start:end] for start, end in row["images"] if end)
        labels, *layers = (np.asarray(cv2.imdecode(span, cv2.IMREAD_UNCHANGED)) for span in spans)
        kind, height_m, bearing, flaw = row[["kind", "height_m", "bearing", "flaw"]].item()
        donor, box = f"{self.names[row['frame']]}#{row['instance']}", tuple(row["box"].tolist())
        pixels = CutoutPixels(np.dstack(layers), box, row["light"]) if layers else None
        return Cutout(kind, labels, height_m, bearing, donor, flaw, pixels)

    @cached_property
    def _images(self) -> np.ndarray:
        return self._mapped("images", np.dtype(np.uint8))

    def _mapped(self, name: str, dtype: np.dtype) -> np.ndarray:
        path = self.folder / name
        return np.memmap(path, dtype, "r") if path.stat().st_size else np.zeros(0, dtype)


def _content_key(frames: Sequence[FrameFiles]) -> str:
    """Digest the files. The digest is remembered until a file's size or time changes."""
    files = [file for frame in frames for file in frame.files]
    stamps = [(str(f.path.absolute()), f.member, f.size, f.path.stat().st_mtime_ns) for f in files]
    memo = cache_folder() / "cutouts" / "digests" / fingerprint(stamps)
    with _lock(memo):
        if not memo.exists():
            write_atomically(memo, fingerprint(checksums(files)))
    return fingerprint([VERSION, [frame.name for frame in frames], memo.read_text()])


def _lock(path: Path) -> FileLock:
    path.parent.mkdir(parents=True, exist_ok=True)
    return FileLock(path.with_suffix(".lock"))


def _index(frames: Sequence[FrameFiles], folder: Path, workers: int | None) -> None:
    """Write the index frame by frame. Of several processes, one writes and the others wait."""
    with _lock(folder):
        if folder.exists():
            return
        partial = folder.with_suffix(".partial")
        partial.mkdir(exist_ok=True)
        with (
            (partial / "objects").open("wb") as table,
            (partial / "thumbnails").open("wb") as thumbnails,
            (partial / "images").open("wb") as images,
        ):
            indexed = parallel_map(_index_frame, frames, workers, chunk=4)
            for number, objects in enumerate(tracked("Indexing objects", indexed, len(frames))):
                for row, thumbnail, encoded in objects:
                    row["frame"] = number
                    for span, image in zip(row["images"], encoded, strict=False):
                        start = images.tell()
                        span[:] = start, start + images.write(image)
                    table.write(row.tobytes())
                    thumbnails.write(thumbnail.tobytes())
        partial.replace(folder)


def _index_frame(frame: FrameFiles) -> list[Indexed]:
    """Index a frame's whole objects. A damaged frame lends none."""
    try:
        instances, pixels = frame.read()
        if pixels is not None and len(pixels) < len(instances):
            instances = resize(instances, size_of(pixels))
        scene = analyse(instances, CameraPrior(), frame.camera)
    except InputError as error:
        log(f"Taking no objects from {frame.name}: {error}")
        return []
    photo = None if pixels is None else LabelledPhoto.of(pixels, scene)
    by_donor = {f"#{thing.instance}": thing for thing in scene.things.values()}
    objects = []
    for cutout in candidates("", scene, RULES):
        thing = by_donor[cutout.donor]
        edge, seen = outline(scene, thing), photo and photo.scene.things.get(thing.number)
        flaw = (
            max(edge.hidden + edge.overgrown / 2, cutout.damage()) + ACCOMPANIED * edge.accompanied
        )
        if flaw <= MAX_FLAW:
            lifted = lift(photo, seen, with_cast=False) if photo and seen else None
            row, thumbnail, images = _index_object(replace(cutout, flaw=flaw, pixels=lifted))
            row["instance"], row["size_error"] = thing.instance, Cutout.of(scene, thing).size_error
            objects.append((row, thumbnail, images))
    return objects


def _index_object(cutout: Cutout) -> Indexed:
    row, images, size = np.zeros((), ROW), [cutout.labels], (THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    row["kind"], row["height"] = cutout.kind_name, len(cutout.labels)
    for key in ("height_m", "bearing", "flaw", "aspect"):
        row[key] = getattr(cutout, key)
    thumbnail = np.zeros((), THUMBNAIL)
    thumbnail[1:-1, 1:-1, 3] = resize(cutout.labels, size) > 0
    if pixels := cutout.pixels:
        body = pixels.layers[window(pixels.box)]
        colours = np.ascontiguousarray(body[..., :ALPHA])
        row["light"], row["box"], row["height"] = pixels.light, pixels.box, len(body)
        row["sharpness"] = _sharpness(colours, body[..., ALPHA] > 250)
        thumbnail[1:-1, 1:-1, :3] = cv2.resize(colours, size, interpolation=cv2.INTER_AREA)
        images += np.split(pixels.layers, [ALPHA, ALPHA + 1], axis=2)
    encoded = [cv2.imencode(".png", np.ascontiguousarray(image))[1].tobytes() for image in images]
    return row, thumbnail, encoded


def _sharpness(colours: np.ndarray, inside: np.ndarray) -> float:
    """Return the ratio of the finest detail to coarser detail, which blur lowers."""
    levels = grey(colours)
    fine, coarse = (abs(levels - blurred(levels, sigma))[inside].sum() + 1 for sigma in (1, 3))
    return float(fine / coarse)
