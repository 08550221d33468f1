"""`timmodel render`: from a map's file to a photo's."""

from pathlib import Path

import numpy as np

from shards.images.files import FORMATS, ImageFile, read_image, save_picture
from shards.support.errors import InputError
from shards.support.files import PathLike
from shards.support.outputs import output_file
from timmodel.rendering.blending import check_photo
from timmodel.rendering.renderer import Renderer


def render(
    renderer: PathLike | Renderer,
    label_map: PathLike,
    out: PathLike,
    *,
    photo: PathLike | None = None,
    before: PathLike | None = None,
    seed: int = 0,
    device: str | None = None,
) -> np.ndarray:
    """Save the photo of a map, at the map's size.

    Given a real `photo` and the map that it shows, `before`, render only where the maps differ.
    """
    if (photo is None) != (before is None):
        raise InputError("--photo and --before go together: a real photo, and the map it shows")
    out = output_file(out, FORMATS, [label_map, photo, before])
    renderer = renderer if isinstance(renderer, Renderer) else Renderer(renderer, device)
    after = read_image(label_map, renderer.label_space).pixels
    earlier = read_image(before, renderer.label_space).pixels if before else after
    return save_rendering(renderer, earlier, after, read_photo(photo, after), out, seed)


def read_photo(path: PathLike | None, labels: np.ndarray) -> ImageFile | None:
    if path is None:
        return None
    photo = read_image(path, None)
    check_photo(photo.pixels, labels, path)
    return photo


def save_rendering(
    renderer: Renderer,
    before: np.ndarray,
    after: np.ndarray,
    photo: ImageFile | None,
    out: Path,
    seed: int,
) -> np.ndarray:
    if photo:
        photo.save(picture := renderer.retouch(photo.pixels, before, after, seed), out)
    else:
        save_picture(picture := renderer.render(after, seed), out)
    return picture
