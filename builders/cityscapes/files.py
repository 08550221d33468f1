"""Find the files of a Cityscapes package, zipped or unpacked, wherever people point."""

import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath

from shards.archives import read_member
from shards.errors import InputError

ROOT_VARIABLE = "CITYSCAPES_DATASET"
WHERE_TO_GET = (
    "Get gtFine_trainvaltest.zip from https://www.cityscapes-dataset.com (it needs an account), "
    "or try generated scenes: timdata sample-data DIR"
)
OFFICIAL_SPLITS = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class File:
    """A file on disk, or the `member` of a zip."""

    path: Path
    member: str
    size: int

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else str(self.path)

    @property
    def official_split(self) -> str | None:
        """As in `{split}/{city}/{file}` or `{split}/{file}`."""
        folders = (PurePosixPath(self.member) if self.member else self.path.absolute()).parts[-3:-1]
        return next((name for name in reversed(folders) if name in OFFICIAL_SPLITS), None)

    def read(self) -> bytes:
        if not self.member:
            return self.path.read_bytes()
        archive = _archive(self.path, self.path.stat().st_mtime_ns, os.getpid())
        return read_member(archive, self.member, self)


def dataset_root(root: Path | str | None) -> Path:
    if not (given := root or os.environ.get(ROOT_VARIABLE)):
        raise InputError(f"no Cityscapes data: give ROOT or set ${ROOT_VARIABLE}. {WHERE_TO_GET}")
    if not (path := Path(given).expanduser()).exists():
        origin = "" if root else f" (from ${ROOT_VARIABLE})"
        raise InputError(f"{path}{origin} does not exist. {WHERE_TO_GET}")
    return path


def find(root: Path, package: str, ending: str) -> dict[str, File]:
    """The files `{frame}_{package}{ending}` in `root`, at any depth, in order of frame name.

    Where there are none unpacked, they come from the package's zips in that folder.
    """
    suffix = f"_{package}{ending}"
    if root.is_dir():
        paths = list(_walk(root))
        files = [File(path, "", path.stat().st_size) for path in paths if path.match(f"*{suffix}")]
        archives = [] if files else [path for path in paths if path.match(f"{package}*.zip")]
    else:
        files, archives = [], [root]
    for archive in archives:
        members = _archive(archive, archive.stat().st_mtime_ns, os.getpid()).infolist()
        files += [File(archive, member.filename, member.file_size) for member in members]
    named = {PurePosixPath(file.member or file.path.name).name: file for file in reversed(files)}
    return {
        name.removesuffix(suffix): file
        for name, file in sorted(named.items())
        if name.endswith(suffix) and not name.startswith(".")
    }


def find_beside(root: Path, package: str, ending: str) -> dict[str, File]:
    """Another package's files: in `root`, or next to it if `root` is gtFine's folder or zip."""
    places = [root]
    if root.resolve().name.startswith("gtFine"):
        siblings = sorted(root.resolve().parent.glob(f"{package}*"))
        places += [path for path in siblings if path.is_dir() or path.suffix == ".zip"]
    return next(filter(None, (find(place, package, ending) for place in places)), {})


def _walk(root: Path) -> Iterator[Path]:
    """Follows links, since datasets are often linked into place, but never in a circle."""
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names))


@lru_cache(maxsize=8)
def _archive(path: Path, modified: int, process: int) -> zipfile.ZipFile:
    """One handle for each process, because forked workers would share a file position."""
    try:
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise InputError(
            f"{path} is not a folder or a whole zip file. If its download was cut short, "
            "download it again."
        ) from None
