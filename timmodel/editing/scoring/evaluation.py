"""`timmodel eval` for editors."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Unpack

from shards.locate import Shards, open_shards
from shards.support.console import log
from shards.support.errors import InputError
from shards.support.files import PathLike
from shards.support.unrecorded import scores_name
from timmodel.editing.scoring import methods
from timmodel.editing.scoring.figures import Figures, draw_figures
from timmodel.editing.scoring.report import ScoreProtocol, merge_reports, read_report
from timmodel.editing.scoring.scorer import Scorer
from timmodel.editing.scoring.summary import summary
from timmodel.editing.scoring.targets import ScoredSplit
from timmodel.ranks import ranks
from timmodel.runs import Run
from timmodel.scoring.evaluation import EvalOptions, Evaluation, file_keys, is_run, saving
from timmodel.scoring.report import Report, new_report, report_text


def evaluate(
    runs: PathLike | Sequence[PathLike],
    shards: Shards | None = None,
    split: str = "test",
    *,
    embedding: PathLike = "pixels",
    frechet: bool = False,
    **options: Unpack[EvalOptions],
) -> Report:
    """Score runs on one split, beside copying the source and the real targets.

    Each of `runs` is a run, a folder of `KEY.png` predictions, or scores that `out` saved.
    `embedding` is `pixels`, `autoencoder` or an autoencoder's run. Naming a `backbone` implies
    `frechet`. `save` takes the predictions, in a folder for each run if there are several.
    """
    request = Evaluation(runs, **options)
    paths, device, seed = list(request.names), request.device, request.seed
    reports = {
        path: read_report(path) for path in paths if path.is_file() and path.suffix != ".pth"
    }
    figures: dict[str, Figures] = {}
    folders = {path: name for path, name in request.names.items() if path not in reports}
    saves = request.save_folders(folders)
    if folders:
        if shards is None:
            raise InputError(f"scoring {next(iter(folders))} needs --shards")
        scored = ScoredSplit(open_shards(shards), split, request.limit)
        given = {f: methods.FolderMethod(f, scored) for f in folders if not is_run(f)}
        for folder in folders.keys() - given:
            methods.check_run(folder, scored)
        if request.save:
            file_keys(scored.records(only=()))
        backbone = request.load_backbone() if frechet or request.backbone else None
        scorer = Scorer(scored, embedding, backbone, device)
        for path, saved in reports.items():
            scorer.protocol.check_same(ScoreProtocol(**saved["protocol"]), scored.shards.name, path)
        references: Report = {}
        for folder, name in folders.items():
            method = given.get(folder) or methods.run_method(folder, scored, device, seed)
            wanted = {"model": method} | ({} if references else methods.REFERENCES)
            with saving(saves.get(folder), scored.split) as keep:
                tallies = scorer.tally(wanted, f"Scoring {name}", keep)
            tally = tallies.pop("model")
            references |= {key: scorer.summary(found) for key, found in tallies.items()}
            scores = scorer.summary(tally) | methods.origin_of(folder) | {"seed": seed}
            reports[folder] = new_report(scorer.protocol.model_dump(), {name: scores}, **references)
            if folder not in given and not request.limit and ranks().leads:
                _keep(reports[folder], folder)
            if request.html and ranks().leads:
                figures[name] = draw_figures(method, scored, tally)
    report = merge_reports((str(path), reports[path]) for path in paths)
    return request.publish(report, summary(report), figures=figures)


def _keep(report: Report, run: Path) -> None:
    """Keep scores in the run, one file for each protocol. A read-only run can still be scored."""
    name = f"scores/{scores_name(report['protocol'])}"
    with suppress(OSError, InputError):
        Run(run).owned.write(name, report_text(report))
        log(f"Kept the scores in {run / name}")
