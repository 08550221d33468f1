"""Export shards for other tools. `timdata build folder` reads each format back."""

from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

from builders.folder.exported import SIDECAR, Exported, Format
from shards.console import log, progress
from shards.errors import InputError
from shards.files import check_empty, sole_writer, write_atomically
from shards.locate import Shards, open_shards
from shards.manifest import SPLITS
from shards.parallel import parallel_map
from shards.reader import ShardSet
from shards.settings import fingerprint
from timdata.exporting.formats import WRITERS, Batch, Entry


def export(
    shards: Shards,
    out: Path | str,
    format: Format = "parquet",
    *,
    workers: int | None = None,
    overwrite: bool = False,
) -> dict[str, int]:
    """Write `shards` to `out` as `parquet`, `folders` or `tim-gan`. Returns the splits' sizes."""
    if format not in WRITERS:
        raise InputError(f"there is no format {format!r}. Choose from {', '.join(WRITERS)}.")
    data, out = open_shards(shards), Path(out).expanduser()
    about = _about(data, format)
    if format == "tim-gan" and "Clevr" in str(out):
        log("warning: the released loader misreads any path that holds 'Clevr'. Rename the folder.")
    for split in data.splits.values():
        split.check()
    with sole_writer(out):
        _claim(out, about, overwrite)
        if format == "parquet":
            import_module("datasets.arrow_writer")  # once, and not again in each worker
        tasks = [(name, n) for name, split in data.splits.items() for n in range(len(split.files))]
        results = parallel_map(partial(_export_shard, data, out, format), tasks, workers)
        entries: dict[str, list[Entry]] = {name: [] for name in data.splits}
        with progress("Exporting", len(tasks)) as advance:
            for (name, _), written in zip(tasks, results, strict=True):
                entries[name] += written
                advance()
        WRITERS[format].finish(out, entries, about)
        write_atomically(out / SIDECAR, about.updated({"finished": True}).model_dump_json())
    return about.samples


def _about(data: ShardSet, format: Format) -> Exported:
    manifest, files = data.manifest, [f for split in data.splits.values() for f in split.files]
    return Exported(
        format=format,
        samples={name: len(split) for name, split in data.splits.items()},
        shards=fingerprint([file.info.sha256 if file.info else file.location for file in files]),
        credit=manifest.credit if manifest else "Not stated",
        licence=manifest.licence if manifest else "Not stated",
        label_space=data.label_space,
        aligned=not (manifest and manifest.shift_fraction),
        mirrorable=bool(manifest and manifest.mirrorable),
    )


def _claim(out: Path, about: Exported, overwrite: bool) -> None:
    """Clear an earlier export of ours, where that is allowed, and mark the folder as unfinished."""
    earlier = Exported.found_in(out)
    if not earlier:
        check_empty(out, "files that no export wrote")
    else:
        if (earlier.format, earlier.shards) != (about.format, about.shards) and not overwrite:
            what = "other shards" if earlier.format == about.format else f"format {earlier.format}"
            raise InputError(
                f"{out} holds an export of {what}. Choose another --out, or pass --overwrite."
            )
        write_atomically(out / SIDECAR, earlier.updated({"finished": False}).model_dump_json())
        _remove(out, earlier)
    write_atomically(out / SIDECAR, about.model_dump_json())


def _remove(out: Path, earlier: Exported) -> None:
    patterns = {p.format(split=split) for p in WRITERS[earlier.format].files for split in SPLITS}
    files = [file for pattern in patterns for file in out.glob(pattern)]
    for file in files:
        file.unlink()
    folders = {f for file in {file.parent for file in files} for f in (file, file.parent)}
    for folder in sorted(folders - {out, out.parent}, reverse=True):
        with suppress(OSError):  # the user has put something in it
            folder.rmdir()


def _export_shard(data: ShardSet, out: Path, format: Format, task: tuple[str, int]) -> list[Entry]:
    name, shard = task
    split = data.splits[name]
    batch = Batch(out, name, shard, sum(split.counts[:shard]), split.records(shard))
    return WRITERS[format].write(batch)
