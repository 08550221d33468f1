"""`manifest.json`: what a build holds. It is written last, so its presence means a whole build."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt

from shards.labels import LabelSpace
from shards.masks import Tolerance
from shards.sample import Kind
from shards.support.settings import Settings, read_versioned
from shards.tasks import TaskName

FORMAT_VERSION = 2
"""Format 2 adds instance maps and JPEG photos. A build that has neither is still format 1."""
MANIFEST = "manifest.json"
UNFINISHED = ".build"
"""A build keeps its progress in this folder until the manifest is written."""
STARTED = f"{UNFINISHED}/started.json"

SplitName = Literal["train", "val", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "val", "test")


class About(Settings):
    """A builder describes its data with this record."""

    source: str
    """This is the builder's name, as in `timdata build NAME`."""
    task: TaskName = "edits"
    credit: str
    licence: str
    label_space: LabelSpace | None = None
    """RGB images have none."""
    size: tuple[PositiveInt, PositiveInt] | None
    """This is None where sizes are mixed."""
    recipe: dict[str, Any]
    """This holds every option that affects the output, as JSON values."""
    inputs: str = ""
    """This fingerprint of the source files does not depend on where they lie."""
    benchmark: str | None = None
    """This is the name and version of the `test` split, where its recipe is a frozen one."""
    mirrorable: bool = False
    """If set, a triple stays true when flipped, with "left" and "right" swapped in its text."""

    @property
    def shift_fraction(self) -> float:
        """Return how far unedited things may move within a pair, in widths of the image."""
        if self.recipe.get("aligned", True):
            return 0
        return Tolerance.checked(self.recipe.get("tolerance", {})).shift_fraction


class ShardInfo(Settings):
    path: str = Field(pattern=r"^(train|val|test)/[\w-]+\.tar$")
    bytes: PositiveInt
    samples: int = Field(gt=0, lt=2**31)
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")


class SplitInfo(Settings):
    samples: PositiveInt
    ops: dict[str, NonNegativeInt]
    fingerprint: str | None
    """Only `val` and `test` have a fingerprint, which is of their decoded content."""
    shards: tuple[ShardInfo, ...] = Field(min_length=1)


class Manifest(About):
    format_version: PositiveInt
    members: dict[str, Kind]
    recipe_fingerprint: str
    notes: tuple[str, ...] = ()
    rejections: dict[str, NonNegativeInt]
    rejected: tuple[str, ...] = ()
    """These are the first rejections that name an input at fault."""
    splits: dict[SplitName, SplitInfo] = Field(min_length=1)

    @classmethod
    def parse(cls, data: bytes, origin: object) -> Self:
        return cls.checked(read_versioned(data, origin, FORMAT_VERSION), origin)

    @property
    def shards(self) -> list[ShardInfo]:
        return [shard for split in self.splits.values() for shard in split.shards]
