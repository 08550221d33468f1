"""`timmodel eval` for editors."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from shards.images.pixels import picture
from shards.locate import Shards, open_shards
from shards.support.console import log
from shards.support.errors import InputError
from shards.support.files import PathLike
from shards.support.unrecorded import scores_name
from timmodel.editing.scoring import methods
from timmodel.editing.scoring.embedding import choose_embedding
from timmodel.editing.scoring.figures import Figures, draw_figures
from timmodel.editing.scoring.report import Frechet, ScoreProtocol, merge_reports, read_report
from timmodel.editing.scoring.summary import summary
from timmodel.editing.scoring.tally import Tally
from timmodel.editing.scoring.targets import ScoredSplit, Targets
from timmodel.metrics.realism import Gaussian, too_few
from timmodel.ranks import ranks
from timmodel.runs import Run
from timmodel.scoring.evaluation import EvalOptions, Evaluation, Save, file_keys, is_run, saving
from timmodel.scoring.report import Report, new_report, report_text

if TYPE_CHECKING:
    from timmodel.metrics.backbones import Backbone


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
    files = [path for path in paths if path.is_file() and path.suffix != ".pth"]
    reports = {path: read_report(path) for path in files}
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
            weights = None if folder in given else methods.weights_fingerprint(folder)
            scores = scorer.summary(tally) | {"path": str(folder), "weights": weights, "seed": seed}
            reports[folder] = new_report(scorer.protocol.model_dump(), {name: scores}, **references)
            if folder not in given and not request.limit and ranks().leads:
                _keep(reports[folder], folder)
            if request.html and ranks().leads:
                figures[name] = draw_figures(method, scored, tally)
    report = merge_reports((str(path), reports[path]) for path in paths)
    return request.publish(report, summary(report), figures=figures)


class Scorer:
    def __init__(
        self,
        scored: ScoredSplit,
        embedding: PathLike,
        backbone: "Backbone | None",
        device: str | None,
    ) -> None:
        self.scored, self.backbone = scored, backbone
        embedding_name, chosen = choose_embedding(embedding, scored, device)
        self.targets = Targets(scored, chosen)
        frechet = None
        if backbone:
            if caution := too_few(scored.count):
                log(caution)
            frechet = Frechet(
                title=backbone.title(), weights=backbone.weights, resize=backbone.resize
            )
        self.protocol = ScoreProtocol(
            shards=scored.shards.name,
            split=scored.name,
            benchmark=scored.benchmark,
            fingerprint=scored.fingerprint,
            samples=scored.count,
            gallery=self.targets.count,
            embedding=embedding_name,
            frechet=frechet,
        )
        self._real_features = np.empty(0)

    def tally(
        self, wanted: Mapping[str, methods.Method], title: str, save: Save
    ) -> dict[str, Tally]:
        """Score methods in one reading of the shards. `save` takes the first one's images."""
        space = self.scored.space
        tallies = {name: Tally(self.targets, space) for name in wanted}
        for batch in self.scored.batches(title):
            samples = [record.decode() for record in batch]
            for n, (name, method) in enumerate(wanted.items()):
                predictions = method(samples) if n else ranks().share_out(method, samples)
                tallies[name].add(samples, predictions)
                if self.backbone:
                    pictures = (picture(prediction.image, space) for prediction in predictions)
                    tallies[name].features.append(self.backbone(pictures).features)
                for sample, prediction in zip(samples, predictions, strict=True) if n == 0 else ():
                    save(sample.key, prediction.image)
        if self.backbone and "real" in tallies:
            self._real_features = np.concatenate(tallies["real"].features)
        return tallies

    def summary(self, tally: Tally) -> dict[str, Any]:
        """Summarise a tally. The targets must have been tallied by now, as `real`."""
        if not self.backbone:
            return tally.summary(None)
        features = np.concatenate(tally.features)

        def distance(positions: np.ndarray) -> float | None:
            ours, real = features[positions], self._real_features[positions]
            if len(positions) < 2:
                return None
            return 0.0 if np.array_equal(ours, real) else Gaussian(ours).distance(Gaussian(real))

        return tally.summary(distance)


def _keep(report: Report, run: Path) -> None:
    """Keep scores in the run, one file for each protocol. A read-only run can still be scored."""
    name = f"scores/{scores_name(report['protocol'])}"
    with suppress(OSError, InputError):
        Run(run).owned.write(name, report_text(report))
        log(f"Kept the scores in {run / name}")
