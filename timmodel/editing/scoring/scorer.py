"""Pass the samples under test through some methods, and score what comes out."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from shards.images.pixels import picture
from shards.support.console import log
from shards.support.files import PathLike
from timmodel.editing.scoring.embedding import choose_embedding
from timmodel.editing.scoring.methods import Method
from timmodel.editing.scoring.report import Frechet, ScoreProtocol
from timmodel.editing.scoring.tally import Tally
from timmodel.editing.scoring.targets import ScoredSplit, Targets
from timmodel.metrics.realism import Gaussian, too_few
from timmodel.ranks import ranks
from timmodel.scoring.evaluation import Save

if TYPE_CHECKING:
    from timmodel.metrics.backbones import Backbone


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

    def tally(self, methods: Mapping[str, Method], title: str, save: Save) -> dict[str, Tally]:
        """Score `methods` in one reading of the shards. `save` takes the first one's images."""
        space = self.scored.space
        tallies = {name: Tally(self.targets, space) for name in methods}
        for batch in self.scored.batches(title):
            samples = [record.decode() for record in batch]
            for n, (name, method) in enumerate(methods.items()):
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
