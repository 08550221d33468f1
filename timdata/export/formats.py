"""The formats. Workers write the images, a shard each; what lists them is written last."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from builders.folder import tim_gan
from builders.folder.exported import PARQUET_FOLDER, Exported, Format
from shards.images.pixels import encode_png
from shards.sample import IMAGE_SUFFIXES, Record
from shards.support.files import atomic, checksum, json_lines, naming, write_atomically
from shards.support.ownership import Files
from shards.writer import CARD
from timdata.export import cityscapes

TABLE = "triples.jsonl"
PARQUET_COLUMNS = {"source": "input_image", "target": "edited_image", "mask": "mask"}
ROWS_PER_GROUP = 100

Entry = dict[str, Any]
"""An entry holds a sample's instruction, its JSON keys, and the paths of its images."""
ImageFolders = Callable[[str], Mapping[str, str]]
"""Given a split, this returns the folder of each kind of image."""


class ShardExport(NamedTuple):
    """A worker is given the records of one shard, and the folder to write them to."""

    out: Path
    split: str
    shard: int
    first: int
    """This is the position of the first record in its split."""
    before: int
    """The earlier splits hold so many records."""
    records: Iterator[Record]


class ExportFormat(NamedTuple):
    write: Callable[[ShardExport], list[Entry]]
    finish: Callable[[Path, Mapping[str, Sequence[Entry]], Exported], None]
    files: Callable[[Path, Exported], Files]
    """This lists the files of an export that has no record of them."""


def _images(record: Record) -> Iterator[tuple[str, str, bytes]]:
    """Yield the role, suffix and bytes of each image as stored, so that none is encoded twice."""
    for role in PARQUET_COLUMNS:
        suffix = next((s for s in IMAGE_SUFFIXES if role + s in record.members), None)
        if suffix and (record.built or role != "mask"):
            yield role, suffix, record.members[role + suffix]
        else:  # reads or derives someone else's mask, and names any other missing member
            yield role, ".png", encode_png(record.decode().mask)


def _write_images(folders_of: ImageFolders, batch: ShardExport) -> list[Entry]:
    folders = folders_of(batch.split)
    for folder in folders.values():
        (batch.out / folder).mkdir(parents=True, exist_ok=True)
    entries = []
    for number, record in enumerate(batch.records, batch.first):
        paths = {}
        for role, suffix, data in _images(record):
            paths[role] = f"{folders[role]}/{number:07}{suffix}"
            with naming(file := batch.out / paths[role]):
                file.write_bytes(data)
        entries.append(paths | _entry(record))
    return entries


def _entry(record: Record) -> Entry:
    return {"instruction": record.instruction()} | record.meta().model_dump()


def _image_files(out: Path, about: Exported, folders_of: ImageFolders) -> Files:
    stems = (
        f"{folder}/{number:07}"
        for split, samples in about.samples.items()
        for folder in folders_of(split).values()
        for number in range(samples)
    )
    files: Files = {}
    for stem in stems:
        if name := next((stem + s for s in IMAGE_SUFFIXES if (out / (stem + s)).exists()), None):
            files[name] = None
    return files


def _plain_folders(split: str) -> dict[str, str]:
    return {role: f"{split}/{role}" for role in PARQUET_COLUMNS}


def _folders_files(out: Path, about: Exported) -> Files:
    return _image_files(out, about, _plain_folders) | {TABLE: None}


def _write_table(name: str, out: Path, entries: Mapping[str, Sequence[Entry]], _: Exported) -> None:
    rows = ({"split": split} | entry for split in entries for entry in entries[split])
    write_atomically(out / name, json_lines(rows))


def _tim_gan_folders(split: str) -> dict[str, str]:
    return {role: split + end for role, end in tim_gan.FOLDERS.items()}


def _tim_gan_files(out: Path, about: Exported) -> Files:
    lists = (split + end for split in about.samples for end in (tim_gan.TEXTS, tim_gan.META))
    return _image_files(out, about, _tim_gan_folders) | dict.fromkeys(lists)


def _finish_tim_gan(out: Path, entries: Mapping[str, Sequence[Entry]], _: Exported) -> None:
    listed_elsewhere = {"instruction", *tim_gan.FOLDERS}
    for split, rows in entries.items():
        with atomic(out / f"{split}{tim_gan.TEXTS}") as hidden, hidden.open("wb") as file:
            np.save(file, np.array([row["instruction"] for row in rows]), allow_pickle=False)
        metas = [{k: v for k, v in row.items() if k not in listed_elsewhere} for row in rows]
        write_atomically(out / f"{split}{tim_gan.META}", json.dumps(metas))


def _write_parquet(batch: ShardExport) -> list[Entry]:
    import pyarrow as pa
    from datasets import Features, Image, List, Value
    from datasets.arrow_writer import ParquetWriter

    features = Features(
        {"input_image": Image(), "edit_prompt": Value("string"), "edited_image": Image()}
        | {"mask": Image()}
        | dict.fromkeys(["scene", "op", "object", "origin"], Value("string"))
        | dict.fromkeys(["source_box", "target_box"], List(Value("int32")))
        | {"extra": Value("string")}
    )
    rows = [
        {PARQUET_COLUMNS[role]: {"bytes": data} for role, _, data in _images(record)}
        | {"edit_prompt": record.instruction()}
        | json.loads(record.meta().encode())
        for record in batch.records
    ]
    table = pa.Table.from_pylist(rows, features.arrow_schema)
    with (
        atomic(batch.out / _parquet_name(batch.split, batch.shard)) as hidden,
        hidden.open("wb") as file,
        ParquetWriter(features=features, stream=file, use_content_defined_chunking=False) as writer,
    ):
        writer.write_table(table, ROWS_PER_GROUP)
        writer.finalize(close_stream=False)
    return []


def _parquet_name(split: str, shard: int) -> str:
    return f"{PARQUET_FOLDER}/{split}-{shard:07}.parquet"


def _parquet_card(about: Exported) -> str:
    files = "".join(
        f"  - split: {s}\n    path: {PARQUET_FOLDER}/{s}-*.parquet\n" for s in about.samples
    )
    return (
        f"---\nconfigs:\n- config_name: default\n  data_files:\n{files}---\n\n"
        "# Edits exported by `timdata export`\n\n"
        f"- **Origin:** {about.credit}\n- **Licence:** {about.licence}\n"
    )


def _finish_parquet(out: Path, _: Mapping[str, Sequence[Entry]], about: Exported) -> None:
    write_atomically(out / CARD, _parquet_card(about))


def _parquet_files(out: Path, about: Exported) -> Files:
    """List each split's files, which are numbered from 0 and end once they hold all its rows."""
    import pyarrow.parquet as pq

    files: Files = {CARD: checksum(_parquet_card(about).encode())}
    for split, rows in about.samples.items():
        names = (_parquet_name(split, shard) for shard in count())
        while rows > 0 and (out / (name := next(names))).exists():
            files[name] = None
            with suppress(ValueError):
                rows -= pq.read_metadata(out / name).num_rows
    return files


def _write_cityscapes(batch: ShardExport) -> list[Entry]:
    numbered = enumerate(batch.records, batch.before + batch.first)
    return [cityscapes.write_frames(batch.out, batch.split, n, r) | _entry(r) for n, r in numbered]


FORMATS: dict[Format, ExportFormat] = {
    "parquet": ExportFormat(_write_parquet, _finish_parquet, _parquet_files),
    "folders": ExportFormat(
        partial(_write_images, _plain_folders), partial(_write_table, TABLE), _folders_files
    ),
    "tim-gan": ExportFormat(
        partial(_write_images, _tim_gan_folders), _finish_tim_gan, _tim_gan_files
    ),
    "cityscapes": ExportFormat(
        _write_cityscapes, partial(_write_table, cityscapes.TABLE), lambda *_: {}
    ),
}
