"""A frame's files are its instance map, and its photo and camera calibration if it has them."""

from dataclasses import dataclass

import numpy as np

from builders.files import File
from builders.scene.analysis import read_instances
from shards.images.pixels import alike_in_shape, size_of
from shards.support.errors import InputError


@dataclass(frozen=True, slots=True)
class FrameFiles:
    name: str
    instances: File
    photo: File | None = None
    camera: File | None = None

    @property
    def files(self) -> list[File]:
        return [file for file in (self.instances, self.photo, self.camera) if file]

    def read(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the instance map and the photo, each at its own size."""
        instances = read_instances(self.instances)
        if not self.photo:
            return instances, None
        return instances, checked_photo(self.photo.pixels(), instances, self.photo)


def checked_photo(photo: np.ndarray, instances: np.ndarray, origin: object) -> np.ndarray:
    """Return the photo if it could show the same frame as the map, at any size."""
    if photo.dtype != np.uint8 or photo.ndim != 3 or photo.shape[2] != 3 or not photo.size:
        raise InputError(
            f"{origin} must be an (H, W, 3) uint8 array of RGB, not {photo.shape} of {photo.dtype}."
        )
    if not alike_in_shape(photo, instances):
        sizes = ("x".join(map(str, size_of(image))) for image in (photo, instances))
        raise InputError(
            "{} is {}, but its instance map is {}. They may differ in size, but must show the "
            "same frame, uncropped.".format(origin, *sizes)
        )
    return photo
