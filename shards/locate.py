"""Turn what a user names (folder, manifest, tars, glob, brace range or URL) into shards."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from braceexpand import braceexpand

from shards.errors import InputError
from shards.images import open_image
from shards.labels import LabelSpace, cityscapes
from shards.manifest import MANIFEST, Manifest
from shards.reader import ShardSet, Split
from shards.storage import ShardFile, is_url, read_location, remote

UNFINISHED = ".build"
"""The folder in which a build keeps its progress until the manifest is written."""

Shards = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | ShardSet

_SPLIT_WORD = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")


def open_shards(shards: Shards) -> ShardSet:
    """Open shards for reading. An existing path is taken literally, whatever it holds."""
    if isinstance(shards, ShardSet):
        return shards
    named = [os.fspath(x) for x in ([shards] if isinstance(shards, str | os.PathLike) else shards)]
    name = " ".join(named)
    locations = dict.fromkeys(found for pattern in named for found in _expand(pattern))
    manifests: dict[str, Manifest | None] = {}
    files = list(dict.fromkeys(f for place in locations for f in _files_at(place, manifests)))
    builds = [manifest for manifest in manifests.values() if manifest]
    spaces = {build.label_space for build in builds}
    if foreign := [file for file in files if not file.info]:
        spaces.add(_label_space_of(foreign))
    if not spaces:
        raise InputError("no shards were named")
    if len(spaces) > 1:
        kinds = " and ".join(sorted(f"{space.name} labels" if space else "RGB" for space in spaces))
        raise InputError(f"{name} mixes {kinds}. Use shards of one kind together.")
    space = spaces.pop()
    by_split: dict[str, list[ShardFile]] = {}
    for file in files:
        by_split.setdefault(_split_of(file), []).append(file)
    splits = {split: Split(members, space) for split, members in by_split.items()}
    manifest = builds[0] if len(builds) == 1 and not foreign else None
    return ShardSet(name, {key: split for key, split in splits.items() if split}, space, manifest)


def _expand(pattern: str) -> list[str]:
    if Path(pattern).exists():
        return [pattern]
    literal = next((f"{p}/" for p in Path(pattern).parents if p.exists()), "")
    literal = literal if pattern.startswith(literal) else ""
    try:
        rest = pattern.removeprefix(literal)
        choices = [literal + choice for choice in braceexpand(rest, escape=False)]
    except ValueError:  # unbalanced braces
        choices = [pattern]
    found = []
    for choice in choices:
        if not (matches := _glob(choice)):
            raise InputError(f"no shards at {choice}. Check the path, or run `timdata build`.")
        found += matches
    return found


def _glob(pattern: str) -> list[str]:
    """Folders that exist are taken literally, so only the rest of `pattern` is matched."""
    if is_url(pattern):
        if "*" not in pattern:
            return [pattern]
        with remote(pattern) as (filesystem, path):
            return sorted(map(filesystem.unstrip_protocol, filesystem.glob(path)))
    if (whole := Path(pattern)).exists():
        return [pattern]
    root = next((folder for folder in whole.parents if folder.exists()), Path())
    matches = glob.glob(str(whole.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return sorted(str(root / match) for match in matches)


def _files_at(location: str, manifests: dict[str, Manifest | None]) -> list[ShardFile]:
    """The shards at one location. Manifests met on the way are added to `manifests`."""
    if not is_url(location):
        location = _absolute(Path(location)).as_posix()
    location = location.rstrip("/").removesuffix(f"/{MANIFEST}")

    def manifest_in(folder: str) -> Manifest | None:
        if folder not in manifests:
            manifests[folder] = _read_manifest(folder)
        return manifests[folder]

    def listed(tar: str) -> ShardFile:
        root = tar.rsplit("/", 2)[0]
        manifest = manifest_in(root) if re.search(r"/(train|val|test)/[^/]+$", tar) else None
        infos = manifest.shards if manifest else []
        return ShardFile(tar, next((i for i in infos if tar == f"{root}/{i.path}"), None))

    if location.endswith(".tar") if is_url(location) else Path(location).is_file():
        return [listed(location)]
    if manifest := manifest_in(location):
        return [ShardFile(f"{location}/{info.path}", info) for info in manifest.shards]
    tars = sorted(_glob(f"{location}/*.tar") + _glob(f"{location}/*/*.tar"))
    if not tars:
        raise InputError(f"{location} holds no {MANIFEST} and no tar files. Run `timdata build`.")
    return [listed(tar if is_url(tar) else Path(tar).as_posix()) for tar in tars]


def _absolute(path: Path) -> Path:
    """One spelling for each shard. Links stay, since a manifest lies beside the link."""
    if ".." not in path.parts:
        return path.absolute()
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _read_manifest(folder: str) -> Manifest | None:
    try:
        return Manifest.parse(read_location(f"{folder}/{MANIFEST}"), f"{folder}/{MANIFEST}")
    except FileNotFoundError:
        if Path(folder, UNFINISHED).exists():
            raise InputError(f"the build in {folder} is unfinished. Run it again.") from None
        return None


def _split_of(file: ShardFile) -> str:
    """A shard belongs to the split in its name, or to the one that is its folder's, or to train."""
    folder, name = file.location.lower().split("/")[-2:]
    match = _SPLIT_WORD.search(name) or _SPLIT_WORD.fullmatch(folder)
    return match[1] if match else "train"


def _label_space_of(files: list[ShardFile]) -> LabelSpace | None:
    """Without a manifest, label maps are known by the Cityscapes palette. All else is RGB."""
    record = next((r for file in files for r in Split([file], None).records()), None)
    if record is None:
        raise InputError(f"{files[0].location} holds no samples, such as KEY.source.png")
    if "source.png" not in record.members:
        return None
    palette = open_image(record.members["source.png"], f"the source of {record}").getpalette()
    known = bytes(palette or []).startswith(cityscapes().palette.tobytes())
    return cityscapes() if known else None
