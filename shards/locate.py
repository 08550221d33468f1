"""Turn what a user names (folder, manifest, tars, glob, brace range or URL) into shards."""

import glob
import os
import posixpath
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from braceexpand import braceexpand

from shards.images.files import holds_street_ids
from shards.images.pixels import open_image
from shards.labels import LabelSpace, cityscapes, coco_stuff
from shards.manifest import MANIFEST, STARTED, Manifest, ShardInfo
from shards.reader import ShardSet, Split
from shards.remote.requests import OPENING_SECONDS, Denied, read_location, request
from shards.remote.urls import Secrets, is_url, split_secrets
from shards.sample import Record
from shards.shard_file import ShardFile
from shards.splits import splits_mentioned, splits_of
from shards.support.errors import InputError
from shards.support.files import local_path
from shards.support.ownership import SUCCESSOR
from shards.tasks import TASKS, TaskName, task_of

DEEPEST_TAR = 3
Shards = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | ShardSet


def open_shards(shards: Shards, task: TaskName | None = "edits") -> ShardSet:
    """Open shards of one task, or with None of any. An existing path is taken literally."""
    if isinstance(shards, ShardSet):
        return shards.expect(task)
    named = [os.fspath(x) for x in ([shards] if isinstance(shards, str | os.PathLike) else shards)]
    patterns = dict(map(split_secrets, named))
    name = " ".join(patterns)
    locations = {at: secrets for text, secrets in patterns.items() for at in _expand(text, secrets)}
    manifests: dict[str, Manifest | None] = {}
    infos: dict[str, ShardInfo] = {}
    roots: dict[ShardFile, str] = {}
    for location, secrets in locations.items():
        root = (location if is_url(location) else _absolute(Path(location)).as_posix()).rstrip("/")
        for file in _files_at(root.removesuffix(f"/{MANIFEST}"), secrets, manifests, infos):
            roots.setdefault(file, root)
    split_names = _splits(roots)
    builds = [manifest for manifest in manifests.values() if manifest]
    spaces = {build.label_space for build in builds}
    tasks = {build.task for build in builds}
    if foreign := [file for file in roots if not file.info]:
        first = _first_record(foreign)
        tasks.add(task_of(first.members))
        spaces.add(_label_space_of(first))
    if not spaces:
        raise InputError("no shards were named")
    if len(tasks) > 1:
        raise InputError(f"{name} mixes {' and '.join(sorted(tasks))}. Use shards of one task.")
    if len(spaces) > 1:
        kinds = " and ".join(sorted(f"{space.name} labels" if space else "RGB" for space in spaces))
        raise InputError(f"{name} mixes {kinds}. Use shards of one kind together.")
    space, held = spaces.pop(), tasks.pop()
    by_split: dict[str, list[ShardFile]] = {}
    for file in roots:
        by_split.setdefault(split_names[file], []).append(file)
    splits = {key: split for key, files in by_split.items() if (split := Split(files, space, held))}
    manifest = builds[0] if len(builds) == 1 and not foreign else None
    mirrorable = not foreign and all(build.mirrorable for build in builds)
    shift = 0 if foreign else min(build.shift_fraction for build in builds)
    return ShardSet(name, splits, space, manifest, held, mirrorable, shift).expect(task)


def _expand(pattern: str, secrets: Secrets) -> list[str]:
    if not is_url(pattern):
        local_path(pattern)  # which refuses what can be no path
    if Path(pattern).exists():
        return [pattern]
    if pattern.startswith("~/"):  # no shell expands it in Python, or in a quoted glob
        pattern = f"{Path.home()}{pattern[1:]}"
    literal = next((f"{p}/" for p in Path(pattern).parents if p.exists()), "")
    literal = literal if pattern.startswith(literal) else ""
    try:
        rest = pattern.removeprefix(literal)
        choices = [literal + choice for choice in braceexpand(rest, escape=False)]
    except ValueError:  # unbalanced braces
        choices = [pattern]
    found = []
    for choice in choices:
        if not (matches := _glob(choice, secrets)):
            raise InputError(f"no shards at {choice}. Check the path, or run `timdata build`.")
        found += matches
    return found


def _glob(pattern: str, secrets: Secrets) -> list[str]:
    """Expand a glob. Folders that exist are taken literally, so only the rest is matched."""
    if is_url(pattern):
        if "*" not in pattern:
            return [pattern]
        urls = request(
            pattern,
            lambda filesystem, path: list(map(filesystem.unstrip_protocol, filesystem.glob(path))),
            Secrets(secrets.login),  # a query would become part of the pattern
            patience=OPENING_SECONDS,
        )
        return sorted(split_secrets(url)[0] for url in urls)
    if (whole := Path(pattern)).exists():
        return [pattern]
    root = next((folder for folder in whole.parents if folder.exists()), Path())
    matches = glob.glob(str(whole.relative_to(root)), root_dir=root, recursive=True)  # noqa: PTH207
    return sorted(str(root / match) for match in matches)


def _files_at(
    location: str,
    secrets: Secrets,
    manifests: dict[str, Manifest | None],
    infos: dict[str, ShardInfo],
) -> list[ShardFile]:
    """List the shards at one location. What is read on the way joins `manifests` and `infos`."""

    def manifest_in(folder: str) -> Manifest | None:
        if folder not in manifests:
            manifests[folder] = manifest = _read_manifest(folder, secrets)
            infos.update({f"{folder}/{i.path}": i for i in (manifest.shards if manifest else ())})
        return manifests[folder]

    def listed(tar: str) -> ShardFile:
        if re.search(r"/(train|val|test)/[^/]+$", tar):
            with suppress(Denied):  # a signed link opens one file alone
                manifest_in(tar.rsplit("/", 2)[0])
        return ShardFile(tar, infos.get(tar), secrets)

    is_tar = location.endswith(".tar") if is_url(location) else Path(location).is_file()
    if is_tar:
        return [listed(location)]
    if manifest := manifest_in(location):
        return [ShardFile(f"{location}/{info.path}", info, secrets) for info in manifest.shards]
    tars = sorted(tar for depth in ("", "*/") for tar in _glob(f"{location}/{depth}*.tar", secrets))
    deeper = _glob(f"{location}/*/*/*.tar", secrets)
    tars += [tar for tar in deeper if splits_mentioned(PurePosixPath(tar).parts[-3])]
    if not tars:
        raise InputError(f"{location} holds no {MANIFEST} and no tar files. Run `timdata build`.")
    return [listed(tar if is_url(tar) else Path(tar).as_posix()) for tar in tars]


def _absolute(path: Path) -> Path:
    """Give each shard one spelling. Links stay, since a manifest lies beside the link."""
    if ".." not in path.parts:
        return path.absolute()
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _read_manifest(folder: str, secrets: Secrets) -> Manifest | None:
    location = f"{folder}/{MANIFEST}"
    with suppress(FileNotFoundError):
        return Manifest.parse(read_location(location, secrets), location)
    for sign in STARTED, f"{SUCCESSOR}/{MANIFEST}":
        with suppress(FileNotFoundError, Denied):
            read_location(f"{folder}/{sign}", secrets)
            raise InputError(f"the build in {folder} is unfinished. Run it again.")
    return None


def _splits(roots: dict[ShardFile, str]) -> dict[ShardFile, str]:
    """Give each shard its split: by its manifest, or else by its path from what was named.

    Tars that were named one by one, as by a glob, count as if their common folder had been.
    """

    def path(location: str) -> PurePosixPath:
        return PurePosixPath("/", unquote(location) if is_url(location) else location)

    splits: dict[ShardFile, str] = {f: f.info.path.partition("/")[0] for f in roots if f.info}
    foreign = {file: path(root) for file, root in roots.items() if not file.info}
    single = [file for file, root in foreign.items() if root == path(file.location)]
    if len(single) > 1:
        common = PurePosixPath(posixpath.commonpath([foreign[file] for file in single]))
        if all(common in foreign[file].parents[:DEEPEST_TAR] for file in single):
            foreign |= dict.fromkeys(single, common)
    groups: dict[PurePosixPath, list[ShardFile]] = {}
    for file, root in foreign.items():
        groups.setdefault(root, []).append(file)
    for root, files in groups.items():
        splits |= zip(files, splits_of([path(file.location) for file in files], root), strict=True)
    return splits


def _first_record(files: list[ShardFile]) -> Record:
    for file in files:
        for record in Split([file], None).records():
            return record
    raise InputError(f"{files[0].location} holds no samples, such as KEY.source.png")


def _label_space_of(record: Record) -> LabelSpace | None:
    """Recognise label maps by their palette or their ids, and return None for RGB images."""
    task = task_of(record.members)
    name, palette = TASKS[task].first_member, b""
    if name.endswith(".png") and name in record.members:
        image = open_image(record.members[name], f"the {name.removesuffix('.png')} of {record}")
        palette = bytes(image.getpalette() or [])
        if task == "edits" and holds_street_ids(image):
            return cityscapes()
    spaces = cityscapes(), coco_stuff()
    space = next((s for s in spaces if palette.startswith(s.palette.tobytes())), None)
    if not space and task != "edits":
        raise InputError(f"{record} has no palette that we know. Keep {MANIFEST} with its shards.")
    return space
