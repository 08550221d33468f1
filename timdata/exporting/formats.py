"""The three formats. Workers write the images, a shard each; what lists them is written last."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from builders.folder import tim_gan
from builders.folder.exported import PARQUET_FOLDER, Exported, Format
from shards.card import CARD
from shards.files import atomic, write_atomically
from shards.images import encode_png
from shards.sample import Record

TABLE = "triples.jsonl"
PARQUET_COLUMNS = {"source": "input_image", "target": "edited_image", "mask": "mask"}
ROWS_PER_GROUP = 100
NUMBER = "[0-9]" * 7

Entry = dict[str, Any]
"""A sample's instruction, its JSON keys, and where its images went."""


class Batch(NamedTuple):
    """The records of one shard."""

    out: Path
    split: str
    shard: int
    first: int
    """The position of the first record in its split."""
    records: Iterator[Record]


class Writer(NamedTuple):
    write: Callable[[Batch], list[Entry]]
    finish: Callable[[Path, Mapping[str, Sequence[Entry]], Exported], None]
    files: tuple[str, ...]
    """Patterns for all that it writes for a `{split}`, and for nothing else."""


def _images(record: Record) -> Iterator[tuple[str, str, bytes]]:
    """The role, suffix and bytes of each image, as stored: nothing is encoded twice."""
    for role in PARQUET_COLUMNS:
        suffixes = (".png",) if role == "mask" else (".png", ".jpg", ".jpeg")
        if suffix := next((s for s in suffixes if role + s in record.members), None):
            yield role, suffix, record.members[role + suffix]
        else:  # derives a missing mask, and names any other missing member
            yield role, ".png", encode_png(record.decode().mask)


def _entry(record: Record) -> Entry:
    return {"instruction": record.instruction()} | record.meta().model_dump()


def _write_images(batch: Batch, folders: Mapping[str, str]) -> list[Entry]:
    for folder in folders.values():
        (batch.out / folder).mkdir(parents=True, exist_ok=True)
    entries = []
    for number, record in enumerate(batch.records, batch.first):
        paths = {}
        for role, suffix, data in _images(record):
            paths[role] = f"{folders[role]}/{number:07}{suffix}"
            (batch.out / paths[role]).write_bytes(data)
        entries.append(paths | _entry(record))
    return entries


def _write_folders(batch: Batch) -> list[Entry]:
    return _write_images(batch, {role: f"{batch.split}/{role}" for role in PARQUET_COLUMNS})


def _finish_folders(out: Path, entries: Mapping[str, Sequence[Entry]], _: Exported) -> None:
    rows = ({"split": split} | entry for split in entries for entry in entries[split])
    write_atomically(out / TABLE, "".join(f"{json.dumps(row)}\n" for row in rows))


def _write_tim_gan(batch: Batch) -> list[Entry]:
    return _write_images(batch, {role: batch.split + end for role, end in tim_gan.FOLDERS.items()})


def _finish_tim_gan(out: Path, entries: Mapping[str, Sequence[Entry]], _: Exported) -> None:
    listed_elsewhere = {"instruction", *tim_gan.FOLDERS}
    for split, rows in entries.items():
        with atomic(out / f"{split}{tim_gan.TEXTS}") as partial, partial.open("wb") as file:
            np.save(file, np.array([row["instruction"] for row in rows]), allow_pickle=False)
        metas = [{k: v for k, v in row.items() if k not in listed_elsewhere} for row in rows]
        write_atomically(out / f"{split}{tim_gan.META}", json.dumps(metas))


def _write_parquet(batch: Batch) -> list[Entry]:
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
        atomic(batch.out / f"{PARQUET_FOLDER}/{batch.split}-{batch.shard:07}.parquet") as partial,
        partial.open("wb") as file,
        ParquetWriter(features=features, stream=file, use_content_defined_chunking=False) as writer,
    ):
        writer.write_table(table, ROWS_PER_GROUP)
        writer.finalize(close_stream=False)
    return []


def _finish_parquet(out: Path, _: Mapping[str, Sequence[Entry]], about: Exported) -> None:
    files = "".join(
        f"  - split: {s}\n    path: {PARQUET_FOLDER}/{s}-*.parquet\n" for s in about.samples
    )
    write_atomically(
        out / CARD,
        f"---\nconfigs:\n- config_name: default\n  data_files:\n{files}---\n\n"
        "# Edits exported by `timdata export`\n\n"
        f"- **Origin:** {about.credit}\n- **Licence:** {about.licence}\n",
    )


WRITERS: dict[Format, Writer] = {
    "parquet": Writer(
        _write_parquet, _finish_parquet, (f"{PARQUET_FOLDER}/{{split}}-{NUMBER}.parquet", CARD)
    ),
    "folders": Writer(
        _write_folders,
        _finish_folders,
        (*(f"{{split}}/{role}/{NUMBER}.*" for role in PARQUET_COLUMNS), TABLE),
    ),
    "tim-gan": Writer(
        _write_tim_gan,
        _finish_tim_gan,
        (
            *(f"{{split}}{end}/{NUMBER}.*" for end in tim_gan.FOLDERS.values()),
            *(f"{{split}}{end}" for end in (tim_gan.TEXTS, tim_gan.META)),
        ),
    ),
}
