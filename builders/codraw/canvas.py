"""Find the clip art of Abstract Scenes, zipped or unpacked, and draw scenes with it."""

import hashlib
from functools import cache
from math import gcd
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from builders.codraw.pieces import DEPTH_SCALES, HEIGHT, NAMES, SKY, WIDTH, Piece, Scene, art_file
from builders.files import File, existing, find_files
from shards.images.pixels import open_image, resize
from shards.masks import Box, scaled_box
from shards.support.errors import InputError
from shards.support.files import PathLike

BACKGROUND = "background.png"
FILES = (
    BACKGROUND,
    *(art_file(type, subtype) for type, names in enumerate(NAMES) for subtype in range(len(names))),
)
ZIP = "AbstractScenes*.zip"
WHERE = "Point --art at Microsoft's Abstract Scenes v1.1: its zip, or its Pngs folder."


def art_near(root: Path) -> Path:
    """Find the art in or beside the dialogues, and no deeper, as they may be in a home folder."""
    folders = root, root.absolute().parent
    found = (path for f in folders for p in ("Pngs", "*/Pngs", ZIP) for path in sorted(f.glob(p)))
    if not (art := next(found, None)):
        raise InputError(f"no clip art in or beside {root}. {WHERE}")
    return art


def art_files(art: PathLike) -> dict[str, File]:
    """Find each of `FILES`, in the folder under `art` that has the most of them."""
    backgrounds = find_files(existing(art, WHERE), BACKGROUND, ZIP)
    folders = [background.beside("*.png") for background in backgrounds]
    files = max(folders, key=lambda files: len(files.keys() & FILES), default={})
    if not files:
        raise InputError(f"{art} holds no {BACKGROUND}. {WHERE}")
    if missing := [name for name in FILES if name not in files]:
        raise InputError(
            f"{art} lacks {len(missing)} of the {len(FILES)} clip-art files, such as "
            f"{missing[0]}. {WHERE}"
        )
    return {name: files[name] for name in FILES}


class Canvas(NamedTuple):
    scene: Scene
    pixels: np.ndarray


class ClipArt:
    """This draws scenes at 500x400, and scales them to `size`."""

    def __init__(self, art: PathLike, size: tuple[int, int]) -> None:
        self.size, self._art = size, art_files(art)
        self._files = {name: file.read() for name, file in self._art.items()}
        self.fingerprint = hashlib.sha256(b"".join(self._files.values())).hexdigest()
        background = open_image(self._files[BACKGROUND], self._art[BACKGROUND])
        self._background = background.convert("RGB").resize((WIDTH, HEIGHT))
        self.blank = Canvas((), resize(np.asarray(self._background), size))

    def draw(self, scene: Scene, over: Canvas | None = None) -> Canvas:
        """Draw a scene. Only what differs from `over` is redrawn, which gives the same picture."""
        over = over or self.blank
        x0, y0, x1, y1 = self._stale(set(scene) ^ set(over.scene))
        if x0 >= x1 or y0 >= y1:
            return Canvas(scene, over.pixels)
        patch = self._background.crop((x0, y0, x1, y1))
        for piece in sorted(scene, key=lambda p: (p.type != SKY, -p.depth, p.type, p.subtype)):
            sprite, left, top = self._placed(piece)
            patch.paste(sprite, (left - x0, top - y0), sprite)
        x0, x1 = (x * self.size[0] // WIDTH for x in (x0, x1))
        y0, y1 = (y * self.size[1] // HEIGHT for y in (y0, y1))
        pixels = over.pixels.copy()
        pixels[y0:y1, x0:x1] = resize(np.asarray(patch), (x1 - x0, y1 - y0))
        return Canvas(scene, pixels)

    def box(self, piece: Piece) -> Box:
        """Bound the whole piece at `size`, even where it is hidden or off the canvas."""
        return scaled_box(self._extent(piece), (WIDTH, HEIGHT), self.size)

    def _extent(self, piece: Piece) -> Box:
        sprite, left, top = self._placed(piece)
        return left, top, left + sprite.width, top + sprite.height

    def _stale(self, pieces: set[Piece]) -> Box:
        """Return a box round the pieces, whose edges fall between pixels at both sizes."""
        if not pieces:
            return 0, 0, 0, 0
        if self.size[0] >= WIDTH or self.size[1] > HEIGHT:  # enlarging reads across any edge
            return 0, 0, WIDTH, HEIGHT
        lefts, tops, rights, bottoms = zip(*map(self._extent, pieces), strict=True)
        dx, dy = WIDTH // gcd(WIDTH, self.size[0]), HEIGHT // gcd(HEIGHT, self.size[1])
        return (
            max(0, min(lefts) // dx * dx),
            max(0, min(tops) // dy * dy),
            min(WIDTH, -(-max(rights) // dx) * dx),
            min(HEIGHT, -(-max(bottoms) // dy) * dy),
        )

    def _placed(self, piece: Piece) -> tuple[Image.Image, int, int]:
        name = art_file(piece.type, piece.subtype)
        sprite = _sprite(self._files[name], self._art[name], piece.depth, piece.flipped)
        return sprite, int(piece.x) - sprite.width // 2, int(piece.y) - sprite.height // 2


@cache
def _sprite(file: bytes, origin: File, depth: int, flipped: bool) -> Image.Image:
    image = open_image(file, origin).convert("RGBA")
    width, height = (max(1, int(side * DEPTH_SCALES[depth])) for side in image.size)
    image = image.resize((width, height), Image.Resampling.BILINEAR)
    return ImageOps.mirror(image) if flipped else image
