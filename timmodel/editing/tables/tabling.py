"""`timmodel table`: train and score a table's grid, and write it as Markdown and JSON."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from shards.locate import open_shards
from shards.support.errors import InputError
from shards.support.files import PathLike, checksum, local_path
from shards.support.folders import LocalFolder
from shards.support.ownership import Contents, Files, claim
from shards.support.tables import Table, escaped
from shards.support.unrecorded import run_files
from timmodel.editing.config import preset_config
from timmodel.editing.scoring.embedding import AUTOENCODER
from timmodel.editing.scoring.report import merge_reports, read_report
from timmodel.editing.scoring.summary import cell, heading, headlines
from timmodel.editing.scoring.targets import ScoredSplit
from timmodel.editing.tables.grids import GRIDS, VARIANTS, Grid
from timmodel.editing.tables.jobs import TableJob, machine_share, run_jobs
from timmodel.metrics.backbones import load_backbone
from timmodel.scoring.report import FORMAT_VERSION, report_text

SCORES = ("frechet", "recall@1", "recall@5", "change_iou", "edit_accuracy")


def run_table(
    names: str | Sequence[str],
    shards: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    settings: Mapping[str, Any] | None = None,
    jobs: int = 1,
    split: str = "test",
    limit: int | None = None,
    embedding: str = "pixels",
    frechet: bool = False,
    backbone: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, dict[str, Any]]:
    """Write `out/NAME.md` and `out/NAME.json` for each table, or `all`, and return the latter.

    Each of `shards` is one dataset. Repeating the call resumes it, and a row that another table in
    `out` has trained is reused. `steps`, `minutes` and `settings` apply to every training.
    """
    from timmodel.training.launch import length_settings

    grids, out, settings = _grids(names), local_path(out), dict(settings or {})
    variants = {variant: VARIANTS[variant] for grid in grids.values() for variant in grid.rows}
    _check(length_settings(steps, minutes) | settings, variants, jobs, embedding)
    datasets = _datasets(shards, split, limit)
    if frechet or backbone:
        load_backbone(backbone, "cpu")  # fail now, not after the first training
    device = settings.get("runtime.device")
    scoring = {"split": split, "limit": limit, "frechet": frechet, "device": device}
    scoring["backbone"] = backbone and str(backbone)
    length = {"steps": steps, "minutes": minutes}

    def job(dataset: str, variant: str, changes: Mapping[str, Any]) -> TableJob:
        folder = out / dataset
        embedded = embedding if embedding == "pixels" else str(folder / "autoencoder")
        return TableJob(
            shards=datasets[dataset],
            folder=folder,
            variant=variant,
            training=length
            | {"settings": machine_share(jobs) | {**settings, **changes}, "overwrite": overwrite},
            scoring=scoring | {"embedding": embedded} if variant in variants else None,
        )

    cells = {name: {v: job(name, v, variants[v]) for v in variants} for name in datasets}
    rows, written = [row for column in cells.values() for row in column.values()], {}
    contents = Contents("tables", unrecorded=_unrecorded_files, among_others=True)
    with claim(LocalFolder(out), contents) as folder:
        own = [path for row in rows for path in (row.scores, row.log)]
        folder.check_free(f"{name}{suffix}" for name in grids for suffix in (".json", ".md"))
        folder.reserve([path.relative_to(out).as_posix() for path in own])
        if embedding == "autoencoder":
            run_jobs([job(name, "autoencoder", AUTOENCODER) for name in datasets], jobs)
        run_jobs(rows, jobs)
        for name, grid in grids.items():
            written[name] = {
                "format_version": FORMAT_VERSION,
                "title": grid.title,
                "training": {"preset": "paper", **length, "settings": settings},
                "datasets": {dataset: _results(grid, row) for dataset, row in cells.items()},
            }
            folder.write(f"{name}.json", report_text(written[name]))
            folder.write(f"{name}.md", markdown(written[name]))
    return written


def markdown(table: Mapping[str, Any]) -> str:
    training = table["training"]
    options = [
        f"--{key} {training[key]}" for key in ("preset", "steps", "minutes") if training[key]
    ]
    options += [f"--set {key}={value}" for key, value in training["settings"].items()]
    parts = [f"# {table['title']}", f"Each row was trained with `{' '.join(options)}`."]
    for dataset, results in table["datasets"].items():
        protocol = " ".join(f"{escaped(line)}." for line in headlines(results["protocol"]))
        parts += [f"## {escaped(dataset)}", _table(results).markdown(), protocol]
    return "\n\n".join(parts) + "\n"


def _unrecorded_files(folder: LocalFolder) -> Files:
    """Recognise a table by its Markdown, and a row's scores and log by the run beside them."""
    files: Files = {}
    for name in GRIDS:
        with suppress(ValueError, KeyError, TypeError):
            text = markdown(json.loads(folder.read(f"{name}.json") or b""))
            files |= {f"{name}.json": None, f"{name}.md": checksum(text.encode())}
    rows = (f"{dataset}/{variant}" for dataset in folder.names() for variant in VARIANTS)
    runs = (row for row in rows if run_files(folder / row))
    return files | dict.fromkeys(f"{row}{suffix}" for row in runs for suffix in (".json", ".log"))


def _table(results: Mapping[str, Any]) -> Table:
    scores = [score for score in SCORES if results["copy"][score] is not None]
    costs = ["Multiply-adds", "Parameters"] if "operator" in results["model"] else []
    references = {"Copy the source": results["copy"], "Real images": results["real"]}

    def cells(found: Mapping[str, Any]) -> Iterator[str]:
        if operator := found.get("operator"):
            yield from (f"{operator['macs'] / 1e9:.2f}B", f"{operator['params'] / 1e6:.2f}M")
        else:
            yield from "-" * len(costs)
        yield from (cell(found, score, interval=True) for score in scores)

    return Table(
        ["Method", *costs, *(heading(score, results["protocol"]) for score in scores)],
        [[label, *cells(found)] for label, found in (results["models"] | references).items()],
    )


def _results(grid: Grid, jobs: Mapping[str, TableJob]) -> dict[str, Any]:
    reports = []
    for variant, label in grid.rows.items():
        report = read_report(jobs[variant].scores)
        scores = report["model"] | ({"operator": report["operator"]} if grid.costs else {})
        reports.append((str(jobs[variant].scores), report | {"models": {label: scores}}))
    return merge_reports(reports)


def _grids(names: str | Sequence[str]) -> dict[str, Grid]:
    names = [names] if isinstance(names, str) else names
    if unknown := [name for name in names or [""] if name not in (*GRIDS, "all")]:
        raise InputError(f"there is no table {unknown[0]!r}; choose from {', '.join(GRIDS)} or all")
    return GRIDS if "all" in names else {name: GRIDS[name] for name in names}


def _check(
    settings: Mapping[str, Any], variants: Mapping[str, Any], jobs: int, embedding: str
) -> None:
    """Find mistakes before the first training, not after it."""
    if jobs < 1:
        raise InputError(f"--jobs must be 1 or more, not {jobs}")
    if embedding not in ("pixels", "autoencoder"):
        raise InputError(f"a table's --embedding is pixels or autoencoder, not {embedding}")
    if fixed := [key for changes in VARIANTS.values() for key in changes if key in settings]:
        raise InputError(f"{fixed[0]} is what the tables vary, so leave it out of --set")
    for changes in variants.values():
        preset_config("paper", {**settings, **changes})


def _datasets(
    shards: PathLike | Sequence[PathLike], split: str, limit: int | None
) -> dict[str, str]:
    """Name each dataset after its folder, once it is known to have both splits."""
    datasets: dict[str, str] = {}
    for place in map(str, [shards] if isinstance(shards, str | os.PathLike) else shards):
        opened = open_shards(place)
        opened.split("train")
        ScoredSplit(opened, split, limit)
        folder = os.path.commonpath([f.location for s in opened.splits.values() for f in s.files])
        name = re.sub(r"[^\w-]+", "-", Path(folder).name) or "data"
        if datasets.setdefault(name, place) != place:
            raise InputError(f"{datasets[name]} and {place} are both named {name}. Rename one.")
    if not datasets:
        raise InputError("no shards were named")
    return datasets
