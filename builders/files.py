"""Find a download's files wherever people point: at a folder, a zip, or a folder of zips."""

import os
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path, PurePath, PurePosixPath

import numpy as np

from shards.images.files import read_image
from shards.index import MAX_MEMBER_BYTES
from shards.labels import LabelSpace
from shards.support.errors import InputError
from shards.support.files import PathLike, checksum, local_path, zip_checksum
from shards.support.folders import LocalFolder
from shards.support.ownership import RECORD, read_record


@dataclass(frozen=True, slots=True)
class File:
    """This is a file on disk, or the `member` of a zip."""

    path: Path
    member: str
    size: int

    def __str__(self) -> str:
        return f"{self.member} in {self.path}" if self.member else str(self.path)

    @property
    def place(self) -> PurePath:
        """Return the whole path, on disk or within the zip."""
        return PurePosixPath(self.member) if self.member else self.path.absolute()

    def checksum(self) -> str:
        """Return the checksum, which for a zip's member is listed and needs no reading."""
        if not self.member:
            return checksum(self.path)
        return zip_checksum(self.size, _archive(self.path).getinfo(self.member).CRC)

    def read(self) -> bytes:
        if not self.member:
            return self.path.read_bytes()
        return read_member(_archive(self.path), self.member, self)

    def pixels(self, space: LabelSpace | None = None) -> np.ndarray:
        return read_image(self.read(), space, self).pixels

    def beside(self, pattern: str) -> dict[str, "File"]:
        """Find, by name, the files that match a path from this one's folder, as `images/*.png`."""
        if not self.member:
            paths = self.path.parent.glob(pattern)
            return {path.name: _on_disk(path) for path in paths if _matches(path.name, "*")}
        wanted = self.place.parent / pattern
        files = _members(self.path, wanted.name)
        return {file.place.name: file for file in files if file.place.parent == wanted.parent}


def checksums(files: Iterable[File]) -> list[str]:
    """Read the files on a few threads, which hides the latency of a network disk."""
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(File.checksum, files))


def existing(root: PathLike, advice: str) -> Path:
    if not (path := local_path(root)).exists():
        raise InputError(f"{path} does not exist. {advice}")
    return path


def find_files(root: Path, pattern: str, usual_zips: str) -> list[File]:
    """Find the files in `root`, at any depth, whose names match `pattern` and are not hidden.

    They also come from the zips that match `usual_zips`, since people unpack some and not others.
    Failing both, any other zip is searched. It need not be whole, as downloads may be anything.
    """
    if not root.is_dir():
        return [_on_disk(root)] if _matches(root.name, pattern) else _members(root, pattern)
    paths = list(_walk(root))
    unpacked = [_on_disk(path) for path in paths if _matches(path.name, pattern)]
    zips = [path for path in paths if _matches(path.name, usual_zips)]
    if unpacked:
        zips = list(filter(zipfile.is_zipfile, zips))
    elif not zips:
        zips = [p for p in paths if _matches(p.name, "*.zip") and zipfile.is_zipfile(p)]
    return unpacked + [file for archive in zips for file in _members(archive, pattern)]


def _matches(name: str, pattern: str) -> bool:
    return not name.startswith(".") and fnmatchcase(name, pattern)


def _on_disk(path: Path) -> File:
    try:
        return File(path, "", path.stat().st_size)
    except FileNotFoundError:
        raise InputError(f"{path} links to a file that is gone. Mend or remove the link.") from None


def _members(archive: Path, pattern: str) -> list[File]:
    return [
        File(archive, member.filename, member.file_size)
        for member in _archive(archive).infolist()
        if _matches(member.filename.rpartition("/")[2], pattern)
    ]


def _walk(root: Path) -> Iterator[Path]:
    """Yield all files. Links are followed, as datasets are often linked, but never in a circle."""
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _passed_over(Path(folder, name)))
        yield from (Path(folder, name) for name in sorted(names))


def _passed_over(folder: Path) -> bool:
    """Frames that we wrote below a dataset are not part of it. They are read only when named."""
    if folder.name.startswith("."):
        return True
    record = os.access(folder / RECORD, os.R_OK) and read_record(LocalFolder(folder))
    return bool(record and record[0].holds in ("edited frames", "an export"))


def _archive(path: Path) -> zipfile.ZipFile:
    """Open a zip once in each process, because forked workers would share a file position."""
    try:
        return _opened(path.absolute(), path.stat().st_mtime_ns, os.getpid())
    except zipfile.BadZipFile:
        raise InputError(
            f"{path} is not a folder or a whole zip file. Unpack any other kind of archive. "
            "If its download was cut short, download it again."
        ) from None


@lru_cache(maxsize=8)
def _opened(path: Path, modified: int, process: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def read_member(archive: zipfile.ZipFile, name: str, origin: object) -> bytes:
    member = archive.getinfo(name)
    if member.file_size > MAX_MEMBER_BYTES:
        raise InputError(f"{origin} expands to {member.file_size:,} bytes; the limit is 256 MiB")
    # zipfile expands bzip2 and LZMA without any bound, whatever size the member claims.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError(f"{origin} is compressed in an unusual way. Unpack the zip first.")
    try:
        with archive.open(member) as file:
            return file.read(member.file_size)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{origin} is damaged ({error}). Download it again.") from None
    except RuntimeError:
        raise InputError(f"{origin} has a password. Unpack the zip first.") from None
