"""Gather each frame's files from a Cityscapes download, for the scene engine."""

from builders.cityscapes.files import dataset_root, find_beside, find_instance_maps, find_photos
from builders.cityscapes.splits import is_official_test
from builders.scene.frames import FrameFiles
from shards.support.files import PathLike


def find_frames(root: PathLike | None) -> dict[str, FrameFiles]:
    """Return the labelled frames by name, with their photos and cameras where `root` has them."""
    root = dataset_root(root)
    maps = find_instance_maps(root)
    photos = find_photos(root)
    cameras = find_beside(root, "camera", ".json")
    return {
        name: FrameFiles(name, file, photos.get(name), cameras.get(name))
        for name, file in maps.items()
        if not is_official_test(name, file)
    }
