"""`timdata edit` carries out a table of edits on street frames, and keeps Cityscapes' layout."""

import copy
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass, field

from builders.base import stable_hash
from builders.cityscapes.frames import find_frames
from builders.cityscapes.splits import official_folder
from builders.files import checksums, existing
from builders.scene.frames import FrameFiles
from builders.scene.library import Library
from builders.scene.records import EditRecord
from builders.scene.street import Street
from shards.support.console import tracked
from shards.support.errors import InputError
from shards.support.files import PathLike, checksum, json_lines, local_path
from shards.support.folders import LocalFolder
from shards.support.ownership import Contents, Files, Options, OwnedFolder, claim
from shards.support.pools import parallel_map
from shards.support.settings import fingerprint, read_versioned
from timdata.edit.requests import Output, Record, Request, outputs_of, read_requests
from timdata.edit.sheet import contact_sheet
from timdata.frame_files import encoded_frame, frame_path, frame_paths

OPTIONS, RECORDS, SHEET = "edit-options.json", "edits.jsonl", "sheet.png"
FORMAT_VERSION = 1


def edit(
    root: PathLike,
    table: PathLike,
    out: PathLike,
    *,
    objects: PathLike | None = None,
    seed: int = 0,
    encoding: str = "utf-8",
    workers: int | None = None,
    overwrite: bool = False,
) -> list[Record]:
    """Edit the frames in `root` as `table` says, or resume, and return a record for each row.

    Added objects are cut from the frames in `objects`. By default they come from the edited
    frame's own split of `root`, or from all of `root` where that split lacks their class.
    """
    frames = find_frames(root)
    requests = read_requests(existing(table, "Name a table of edits."), encoding, frames)
    outputs = sorted(outputs_of(requests), key=lambda output: output.frame)
    edited = {output.frame: frames[output.frame] for output in outputs}
    out, maps = local_path(out), (frame.instances.path for frame in edited.values())
    for given in filter(None, (root, table, objects, *maps)):
        if local_path(given).resolve().is_relative_to(out.resolve()):
            raise InputError(f"{out} holds the input {given}. Write to another folder.")
    with claim(LocalFolder(out), Contents("edited frames", OPTIONS)) as owned:
        libraries = _libraries(outputs, frames, find_frames(objects) if objects else None, workers)
        options = _options(requests, edited, libraries, seed)
        target = owned.destination(options, _stored_options, overwrite)
        target.write(OPTIONS, json.dumps(options, indent=1) + "\n")
        work = _Work(target.folder, edited, libraries, seed)
        records = _carry_out(target, work, requests, outputs, workers)
        if target is not owned:
            owned.promote()
    return records


@dataclass
class _Work:
    """Each worker makes outputs with this. They come in order of frame, so one stays open."""

    folder: LocalFolder
    frames: Mapping[str, FrameFiles]
    libraries: Mapping[str, Library]
    seed: int
    _opened: dict[str, Street] = field(default_factory=dict)

    def paths(self, output: Output) -> dict[str, str]:
        frame = self.frames[output.frame]
        paths = frame_paths(_split(frame), output.stem, with_photo=bool(frame.photo))
        if frame.camera:
            paths["camera"] = frame_path(_split(frame), output.stem, "camera")
        return paths

    def __call__(self, output: Output) -> tuple[list[Record], Files]:
        try:
            if output.frame not in self._opened:
                self._opened = {output.frame: Street.read(self.frames[output.frame])}
        except InputError as error:
            return [_refused(request, str(error)) for request in output.requests], {}
        street = copy.copy(self._opened[output.frame])
        street.library = self.libraries[output.stem]
        street.seed = stable_hash(self.seed, output.stem)
        street, records = output.apply(street)
        if not street.records:
            return records, {}
        paths = self.paths(output)
        files = encoded_frame(street.instances, street.labels, street.photo)
        if camera := self.frames[output.frame].camera:
            files["camera"] = camera.read()
        for kind, path in paths.items():
            self.folder.write(path, files[kind])
        done = [record | paths if record["status"] == "done" else record for record in records]
        return done, {path: checksum(files[kind]) for kind, path in paths.items()}


def _carry_out(
    target: OwnedFolder[LocalFolder],
    work: _Work,
    requests: Sequence[Request],
    outputs: Sequence[Output],
    workers: int | None,
) -> list[Record]:
    """Records are appended as they come, so that a killed command loses no finished output."""
    records = {record["row"]: record for record in _finished(target.folder, work, outputs)}
    records |= {
        request.row: _refused(request, request.fault) for request in requests if request.fault
    }
    todo = [output for output in outputs if output.requests[0].row not in records]
    missing = (path for output in todo for path in work.paths(output).values())
    target.reserve([RECORDS, *missing])
    target.folder.write(RECORDS, json_lines(records.values()))
    results = parallel_map(work, todo, workers, chunk=min(8, 1 + len(todo) // 32))
    for made, files in tracked("Editing", results, len(outputs), len(outputs) - len(todo)):
        target.record(files)
        target.folder.append(RECORDS, json_lines(made))
        records |= {record["row"]: record for record in made}
    ordered = [records[request.row] for request in requests]
    target.write(RECORDS, json_lines(ordered))
    if sheet := contact_sheet(target, work.frames, ordered):
        target.write(SHEET, sheet)
    target.keep_only([name for name in target.files if target.folder.exists(name)])
    return ordered


def _finished(folder: LocalFolder, work: _Work, outputs: Sequence[Output]) -> Iterator[Record]:
    """Yield the stored records of each output that has all of its records and files."""
    stored = {}
    for line in (folder.read(RECORDS) or b"").splitlines():
        with suppress(ValueError, KeyError, TypeError):
            record = json.loads(line)
            stored[record["row"]] = record
    for output in outputs:
        own = [stored[request.row] for request in output.requests if request.row in stored]
        has_files = any(record.get("status") == "done" for record in own)
        whole = not has_files or all(map(folder.exists, work.paths(output).values()))
        if whole and len(own) == len(output.requests):
            yield from own


def _libraries(
    outputs: Sequence[Output],
    frames: Mapping[str, FrameFiles],
    given: Mapping[str, FrameFiles] | None,
    workers: int | None,
) -> dict[str, Library]:
    """Choose each output's library. Objects keep to their split, so that no edit leaks one."""
    opened: dict[str, Library] = {}

    def library(split: str = "") -> Library:
        if split not in opened:
            own = [frame for frame in (given or frames).values() if split in ("", _split(frame))]
            opened[split] = Library(own, workers)
        return opened[split]

    def chosen(output: Output) -> Library:
        if given:
            return library()
        frame, own = frames[output.frame], library(_split(frames[output.frame]))
        classes = filter(None, (request.added_class for request in output.requests))
        return library() if any(own.lacks(name, bool(frame.photo)) for name in classes) else own

    return {output.stem: chosen(output) for output in outputs}


def _options(
    requests: Sequence[Request],
    frames: Mapping[str, FrameFiles],
    libraries: Mapping[str, Library],
    seed: int,
) -> Options:
    files = [file for frame in frames.values() for file in frame.files]
    splits = list(map(_split, frames.values()))
    indexes = sorted({library.folder.name for library in libraries.values()})
    return {
        "format_version": FORMAT_VERSION,
        "seed": seed,
        "the table's fingerprint": fingerprint(list(map(astuple, requests))),
        "the frames' fingerprint": fingerprint([checksums(files), splits]),
        "the objects' fingerprint": fingerprint(indexes),
    }


def _stored_options(owned: OwnedFolder[LocalFolder]) -> Options | None:
    if (stored := owned.folder.read(OPTIONS)) is not None:
        return read_versioned(stored, owned.folder / OPTIONS, FORMAT_VERSION)
    if any(map(owned.folder.exists, owned.files)):
        raise InputError(f"the edited frames in {owned} have lost their {OPTIONS}.")
    return None


def _split(frame: FrameFiles) -> str:
    return official_folder(frame.name, frame.instances)


def _refused(request: Request, reason: str) -> Record:
    return request.record(EditRecord(request.op, reason=reason))
