"""`timmodel eval`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from shards.console import log
from shards.errors import InputError
from shards.locate import Shards, open_shards
from shards.unrecorded import scores_name
from timmodel.ranks import ranks
from timmodel.runs import Run
from timmodel.scoring import methods
from timmodel.scoring.figures import Figures, draw_figures
from timmodel.scoring.layout import summary
from timmodel.scoring.page import write_page
from timmodel.scoring.places import Place, named, report_files, save_folders, saving
from timmodel.scoring.report import (
    Protocol,
    Report,
    joined,
    new_report,
    read_report,
    report_text,
    write_report,
)
from timmodel.scoring.scorer import Scorer
from timmodel.scoring.targets import Trial

if TYPE_CHECKING:
    from timmodel.metrics.backbones import Backbone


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
    paths = list(named(runs))
    html, out = report_files(html, out, paths)
    reports = {
        path: read_report(path) for path in paths if path.is_file() and path.suffix != ".pth"
    }
    figures: dict[str, Figures] = {}
    unscored = [path for path in paths if path not in reports]
    folders = named(unscored) if unscored else {}
    saves = save_folders(save, folders, folders)
    if folders:
        if shards is None:
            raise InputError(f"scoring {next(iter(folders))} needs --shards")
        trial = Trial(open_shards(shards), split, limit)
        given = {f: methods.FolderMethod(f, trial) for f in folders if not methods.is_run(f)}
        for folder in folders.keys() - given:
            methods.check_run(folder, trial)
        if save:
            methods.file_keys(trial.records(only=()))
        scorer = Scorer(trial, embedding, chosen_backbone(frechet, backbone, device), device)
        for path, saved in reports.items():
            scorer.protocol.check_same(Protocol(**saved["protocol"]), trial.shards.name, path)
        references: Report = {}
        for folder, name in folders.items():
            method = given.get(folder) or methods.run_method(folder, trial, device, seed)
            wanted = {"model": method} | ({} if references else methods.REFERENCES)
            with saving(saves.get(folder), trial.split) as keep:
                tallies = scorer.tally(wanted, f"Scoring {name}", keep)
            tally = tallies.pop("model")
            references |= {key: scorer.summary(found) for key, found in tallies.items()}
            scores = scorer.summary(tally) | methods.origin_of(folder) | {"seed": seed}
            reports[folder] = new_report(scorer.protocol, {name: scores}, references)
            if folder not in given and not limit and ranks().leads:
                _keep(reports[folder], folder)
            if html and ranks().leads:
                figures[name] = draw_figures(method, trial, tally)
    report = joined((str(path), reports[path]) for path in paths)
    if out and ranks().leads:
        write_report(report, out)
    if html and ranks().leads:
        write_page(html, summary(report), figures)
    return report


def _keep(report: Report, run: Path) -> None:
    """In the run, one file for each protocol. A run that is read-only can still be scored."""
    name = f"scores/{scores_name(report['protocol'])}"
    with suppress(OSError, InputError):
        Run(run).owned.write(name, report_text(report))
        log(f"Kept the scores in {run / name}")


def chosen_backbone(
    wanted: bool, source: str | Path | None, device: str | None
) -> "Backbone | None":
    if not (wanted or source):
        return None
    from timmodel.metrics.backbones import load_backbone

    return load_backbone(source, device)
