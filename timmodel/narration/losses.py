"""The two objectives: tagging, and then retrieval with BERT frozen as tagging left it."""

from collections.abc import Iterable

import torch
import torch.nn.functional as F
from torch import nn

from shards.labels import UNLABELLED
from timmodel.narration.network import NarrationNetwork
from timmodel.text.encoder import MASKED_BIAS
from timmodel.text.tokens import PADDING
from timmodel.training.objective import Batch, Losses, Objective


class Tagging(Objective):
    def __init__(self, network: NarrationNetwork, text_rate: float) -> None:
        super().__init__()
        self.network, self._text_rate = network, text_rate

    def trained(self) -> Iterable[tuple[nn.Module, float]]:
        """Word embeddings stay frozen, so that an unseen word is still near similar ones."""
        parts = dict(self.network.words.bert.named_children())
        layers = [(part, self._text_rate) for name, part in parts.items() if name != "embeddings"]
        return [(self.network.tagger, 1), *layers]

    def forward(self, batch: Batch) -> Losses:
        logits = self.network.tagger(self.network.read(batch["tokens"]).features).flatten(0, 1)
        tags = batch["tags"].flatten().long()
        tags = tags.where(tags != PADDING, UNLABELLED)
        total = F.cross_entropy(logits.float(), tags, ignore_index=UNLABELLED, reduction="sum")
        return {"tags": total / (tags != UNLABELLED).sum().clamp(min=1)}


class Matching(Objective):
    """Each narrative must pick its image from those of the batch, and each image its narrative."""

    def __init__(self, network: NarrationNetwork, temperature: float) -> None:
        super().__init__()
        self.network, self._temperature = network, temperature

    def trained(self) -> Iterable[tuple[nn.Module, float]]:
        return [(self.network.dual, 1)]

    def forward(self, batch: Batch) -> Losses:
        dual, scenes = self.network.dual, batch["scene"]
        words = self.network.read(batch["tokens"])
        scores = (dual.text(words) @ dual.image(batch["image"]).T).float() / self._temperature
        has_words, own = words.present.any(1), torch.eye(len(scenes), device=scenes.device).bool()
        # Another narrative of the same image is no negative.
        negatives = (scenes != scenes[:, None]) & has_words & has_words[:, None]
        scores = scores.where(negatives | own, MASKED_BIAS)
        log_probabilities = scores.log_softmax(0).diagonal() + scores.log_softmax(1).diagonal()
        return {"matching": -log_probabilities.sum() / (2 * has_words.sum().clamp(min=1))}
