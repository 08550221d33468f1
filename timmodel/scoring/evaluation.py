"""`timmodel eval`."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from shards.console import log
from shards.errors import InputError
from shards.files import write_atomically
from shards.locate import Shards, open_shards
from shards.settings import fingerprint
from timmodel.ranks import ranks
from timmodel.scoring import methods
from timmodel.scoring.figures import Figures, draw_figures
from timmodel.scoring.page import page
from timmodel.scoring.report import Protocol, Report, joined, new_report, read_report, write_report
from timmodel.scoring.scorer import Scorer
from timmodel.scoring.targets import Trial

if TYPE_CHECKING:
    from timmodel.metrics.backbones import Backbone

Place = str | os.PathLike[str]


def evaluate(
    runs: Place | Sequence[Place],
    shards: Shards | None = None,
    split: str = "test",
    *,
    embedding: str | Path = "pixels",
    frechet: bool = False,
    backbone: str | Path | None = None,
    limit: int | None = None,
    save: Place | None = None,
    html: Place | None = None,
    out: Place | None = None,
    device: str | None = None,
    seed: int | None = None,
) -> Report:
    """Score runs on one split, beside copying the source and the real targets.

    Each of `runs` is a run, a folder of `KEY.png` predictions, or scores that `out` saved.
    `embedding` is `pixels`, `autoencoder` or an autoencoder's run. Naming a `backbone` implies
    `frechet`. `save` takes the predictions, in a folder for each run if there are several.
    """
    named = [runs] if isinstance(runs, str | os.PathLike) else runs
    paths = list(dict.fromkeys(map(Path, named)))
    if not paths:
        raise InputError("no run was named")
    if missing := [path for path in paths if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist. Name a run, predictions or saved scores.")
    for written in filter(None, (html, out)):
        if Path(written).is_dir():
            raise InputError(f"{written} is a folder. Name a file to write.")
    reports = {path: read_report(path) for path in paths if path.is_file()}
    figures: dict[str, Figures] = {}
    if folders := _names([path for path in paths if path not in reports]):
        if shards is None:
            raise InputError(f"scoring {next(iter(folders))} needs --shards")
        trial = Trial(open_shards(shards), split, limit)
        given = {f: methods.FolderMethod(f, trial) for f in folders if not methods.is_run(f)}
        for folder in folders.keys() - given:
            methods.check_run(folder, trial)
        saves = _save_folders(Path(save), folders, trial) if save else {}
        scorer = Scorer(trial, embedding, chosen_backbone(frechet, backbone, device), device)
        for path, saved in reports.items():
            scorer.protocol.check_same(Protocol(**saved["protocol"]), trial.shards.name, path)
        references: Report = {}
        for folder, name in folders.items():
            method = given.get(folder) or methods.run_method(folder, trial, device, seed)
            wanted = {"model": method} | ({} if references else methods.REFERENCES)
            tallies = scorer.tally(wanted, f"Scoring {name}", saves.get(folder))
            tally = tallies.pop("model")
            references |= {key: scorer.summary(found) for key, found in tallies.items()}
            scores = scorer.summary(tally) | methods.origin_of(folder) | {"seed": seed}
            reports[folder] = new_report(scorer.protocol, {name: scores}, references)
            if folder not in given and not limit and ranks().leads:
                _keep(reports[folder], folder)
            if html and ranks().leads:
                figures[name] = draw_figures(method, trial, tally)
    elif save:
        raise InputError("saved scores hold no predictions for --save. Name a run.")
    report = joined((str(path), reports[path]) for path in paths)
    if out and ranks().leads:
        write_report(report, Path(out))
    if html and ranks().leads:
        write_atomically(Path(html), page(report, figures))
    return report


def _keep(report: Report, run: Path) -> None:
    """In the run, one file for each protocol. A run that is read-only can still be scored."""
    protocol = report["protocol"]
    path = run / "scores" / f"{protocol['split']}-{fingerprint(protocol)[:8]}.json"
    with suppress(OSError):
        write_report(report, path)
        log(f"Kept the scores in {path}")


def _names(folders: Sequence[Path]) -> dict[Path, str]:
    """Each folder's own name, or its path where two share a name."""
    names = [folder.resolve().name for folder in folders]
    return {f: str(f) if names.count(n) > 1 else n for f, n in zip(folders, names, strict=True)}


def _save_folders(save: Path, folders: dict[Path, str], trial: Trial) -> dict[Path, Path]:
    methods.file_keys(trial)
    saves = {
        folder: save / "-".join(Path(name).parts).strip("./-") if len(folders) > 1 else save
        for folder, name in folders.items()
    }
    if taken := {f.resolve() for f in folders} & {f.resolve() for f in saves.values()}:
        raise InputError(f"{taken.pop()} is being scored. Choose another folder for --save.")
    for folder in saves.values():
        folder.mkdir(parents=True, exist_ok=True)
    return saves


def chosen_backbone(
    wanted: bool, source: str | Path | None, device: str | None
) -> "Backbone | None":
    if not (wanted or source):
        return None
    from timmodel.metrics.backbones import load_backbone

    return load_backbone(source, device)
