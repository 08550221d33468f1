"""Export shards for other tools. `timdata build folder` reads each format back."""

from functools import partial
from importlib import import_module
from itertools import takewhile
from pathlib import Path

from builders.folder.exported import SIDECAR, Exported, Format
from shards.locate import Shards, open_shards
from shards.reader import ShardSet
from shards.support.console import log, tracked
from shards.support.errors import InputError
from shards.support.files import PathLike, local_path, write_atomically
from shards.support.folders import LocalFolder
from shards.support.ownership import Contents, Files, claim
from shards.support.pools import parallel_map
from shards.support.settings import fingerprint
from timdata.export.cityscapes import check_streets
from timdata.export.formats import FORMATS, Entry, ShardExport


def export(
    shards: Shards,
    out: PathLike,
    format: Format = "parquet",
    *,
    workers: int | None = None,
    overwrite: bool = False,
) -> dict[str, int]:
    """Write `shards` to `out` in one of the `FORMATS`, and return the splits' sizes."""
    if format not in FORMATS:
        raise InputError(f"there is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    data, out = open_shards(shards), local_path(out)
    about = _about(data, format)
    if format == "tim-gan" and "Clevr" in str(out):
        log("warning: the released loader misreads any path that holds 'Clevr'. Rename the folder.")
    for split in data.splits.values():
        split.check()
    if format == "cityscapes":
        check_streets(data)
    # Without `overwrite`, an unrecorded file gives way only to an equal one, as it may be edited.
    contents = Contents("an export", SIDECAR, partial(_unrecorded_files, overwrite))
    with claim(LocalFolder(out), contents) as folder:
        earlier = None if overwrite else Exported.found_in(out)
        if earlier and (earlier.format, earlier.shards) != (about.format, about.shards):
            what = "other shards" if earlier.format == about.format else f"format {earlier.format}"
            raise InputError(
                f"{out} holds an export of {what}. Choose another --out, or pass --overwrite."
            )
        with folder.replacing() as successor:
            _write(data, about, successor.path, workers)
    return about.samples


def _write(data: ShardSet, about: Exported, out: Path, workers: int | None) -> None:
    if about.format == "parquet":
        import_module("datasets.arrow_writer")  # once, and not again in each worker
    jobs = data.numbered_shards()
    results = parallel_map(partial(_export_shard, data, out, about.format), jobs, workers)
    entries: dict[str, list[Entry]] = {name: [] for name in data.splits}
    for (name, _), written in zip(jobs, tracked("Exporting", results, len(jobs)), strict=True):
        entries[name] += written
    FORMATS[about.format].finish(out, entries, about)
    write_atomically(out / SIDECAR, about.model_dump_json())


def _about(data: ShardSet, format: Format) -> Exported:
    manifest, files = data.manifest, [f for split in data.splits.values() for f in split.files]
    return Exported(
        format=format,
        finished=True,
        samples={name: len(split) for name, split in data.splits.items()},
        shards=fingerprint([file.sha256 for file in files]),
        credit=manifest.credit if manifest else "Not stated",
        licence=manifest.licence if manifest else "Not stated",
        label_space=data.label_space,
        aligned=not (manifest and manifest.shift_fraction),
        mirrorable=bool(manifest and manifest.mirrorable),
    )


def _unrecorded_files(overwrite: bool, folder: LocalFolder) -> Files:
    if not (about := Exported.found_in(folder.path)):
        return {}
    return {SIDECAR: None} | (FORMATS[about.format].files(folder.path, about) if overwrite else {})


def _export_shard(data: ShardSet, out: Path, format: Format, job: tuple[str, int]) -> list[Entry]:
    name, shard = job
    split = data.splits[name]
    before = sum(len(data.splits[other]) for other in takewhile(name.__ne__, data.splits))
    batch = ShardExport(out, name, shard, sum(split.counts[:shard]), before, split.records(shard))
    return FORMATS[format].write(batch)
