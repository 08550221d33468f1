"""A small builder and hand-made tars, for testing everything that is not a real builder."""

import io
import tarfile
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from builders.base import Plan, Rejection, unit_random
from shards.labels import cityscapes
from shards.manifest import About
from shards.masks import difference_mask
from shards.sample import Meta, Sample


def toy_sample(split="train", unit=0, seed=0, rgb=False, size=(32, 16), instruction=None, **meta):
    random = unit_random(seed, split, unit)
    op, name, label = ("add", "remove")[unit % 2], *(("car", 26), ("person", 24))[unit % 5 == 0]
    source = random.integers(7, 12, size[::-1], np.uint8)
    target = source.copy()
    target[4:8, unit % 8 : unit % 8 + 8] = label
    if rgb:
        source, target = cityscapes().paint(source), cityscapes().paint(target)
    known = {"scene": f"{split}.{unit // 2}", "op": op, "object": name, "origin": "pasted"}
    known["extra"] = {"donor": f"{split}#{unit % 7}", "weight": 1.5 if unit > 5 else 1}
    instruction = f"{op} the {name} at {unit}" if instruction is None else instruction
    mask = difference_mask(source, target)
    return Sample(source, instruction, target, mask, Meta(**known | meta))


@dataclass
class Toy:
    """One sample a unit, 100 units a shard. `twist` may return something else for a unit."""

    counts: dict = field(default_factory=lambda: {"train": 250, "val": 10, "test": 20})
    seed: int = 0
    rgb: bool = False
    size: tuple | None = (32, 16)
    twist: Callable = lambda split, unit: None

    @property
    def about(self):
        return About(
            source="toy",
            credit="Generated",
            licence="CC0",
            label_space=None if self.rgb else cityscapes(),
            size=self.size,
            recipe={"seed": self.seed, "counts": self.counts},
            benchmark="toy-v1",
        )

    def plan(self, map):
        return Plan({split: range(count) for split, count in self.counts.items()}, self.make)

    def make(self, split, unit):
        size = self.size or (32 + unit % 3 * 400, 16 + unit % 2 * 30)
        yield self.twist(split, unit) or toy_sample(split, unit, self.seed, self.rgb, size)
        if unit % 10 == 0:
            yield Rejection("too small")


def toy_files(count=3, rgb=False, folder=""):
    """File names and contents, as someone else's tar would hold them."""
    space = None if rgb else cityscapes()
    return {
        f"{folder}s{unit}.{member}": data
        for unit in range(count)
        for member, data in toy_sample(unit=unit, rgb=rgb).encode(space).items()
    }


def write_tar(path, files, format=tarfile.PAX_FORMAT):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", format=format) as tar:
        for name, data in files.items() if isinstance(files, dict) else files:
            header = tarfile.TarInfo(name)
            header.size = len(data)
            tar.addfile(header, io.BytesIO(data))
    return path


def contents(folder):
    """Read every file under `folder`."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
