"""These names of the scene engine belong to `timdata`'s public interface."""

from builders.cityscapes.frames import find_frames
from builders.scene.library import Library
from builders.scene.records import EditRecord, Refusal, StreetObject
from builders.scene.street import Street
