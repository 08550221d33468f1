"""Draw label maps from words, with a trained run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike

from shards.instructions import check_instruction
from shards.labels import LabelSpace
from shards.support.errors import InputError
from shards.support.files import PathLike
from shards.tasks.traces import split_words
from timmodel.inference import Model, Parts
from timmodel.narration.bank import Bank
from timmodel.narration.composition import Drawing, compose
from timmodel.narration.config import NarrateRunInfo, Rules
from timmodel.narration.network import NarrationNetwork, encode_words
from timmodel.narration.phrases import spoken_phrases, typed_phrase
from timmodel.runs import Run
from timmodel.text.pretrained import described_bert
from timmodel.text.tokens import padded

BATCH = 64
MAX_PHRASES = 40
LEAD_IN = ["in", "this", "image", "we", "can", "see"]
"""A typed phrase is tagged as if it followed these words, with which annotators begin."""


class Reading(NamedTuple):
    chances: np.ndarray
    """The tagger's class probabilities are (words, classes)."""
    embedding: np.ndarray

    @property
    def tags(self) -> np.ndarray:
        return self.chances.argmax(1)


class Narrator(Model[NarrationNetwork]):
    """A narrator applies a run of `train_narrator`, loaded once."""

    NOUN = "narrator"
    label_space: LabelSpace

    def __init__(
        self, run: PathLike | Parts, device: str | None = None, rules: Rules | None = None
    ) -> None:
        super().__init__(run, device)
        self.network.eval()
        self.bank, self.rules = self.parts.bank, rules or Rules()
        self._images = self.embed(self.bank)

    @staticmethod
    def _load(run: Run) -> Parts:
        info = run.info(NarrateRunInfo)
        (bert, tokenizer), bank = described_bert(run.text), Bank.load(run.folder)
        network = NarrationNetwork(bert, info.config.model.width, bank.features.shape[1])
        run.load_weights(network)
        return Parts(network, info.data, info.config, tokenizer, bank)

    def draw(self, text: str) -> Drawing:
        """Draw a narrative that has no trace, laid out as in the nearest images."""
        return self.follow(self.words_of(text), np.zeros((0, 3)))

    def follow(self, words: list[str], trace: np.ndarray) -> Drawing:
        """Draw spoken words along (N, 3) points: x and y from 0 to 1, and the index of a word."""
        reading = next(self.read([words]))
        phrases = spoken_phrases(words, reading.chances, trace, self.rules.stray_share)
        return compose(phrases, self.bank, self.ranking(reading), self.rules)

    def sketch(self, strokes: Sequence[tuple[str, ArrayLike]]) -> Drawing:
        """Draw typed phrases, each of one class, with the (x, y) points of its stroke or none."""
        if not 0 < len(strokes) <= MAX_PHRASES:
            raise InputError(f"a scene takes 1 to {MAX_PHRASES} phrases, not {len(strokes)}")
        each = [self.words_of(text) for text, _ in strokes]
        whole = [word for words in each for word in ("and", *words)][1:]
        *alone, together = self.read([LEAD_IN + words for words in (*each, whole)])
        phrases = [
            typed_phrase(words, reading.chances[len(LEAD_IN) :], _points(stroke))
            for words, reading, (_, stroke) in zip(each, alone, strokes, strict=True)
        ]
        return compose(phrases, self.bank, self.ranking(together), self.rules)

    def words_of(self, text: str) -> list[str]:
        if not (words := split_words(text)):
            raise InputError("there are no words to draw. Try: a dog on the grass")
        check_instruction(text, "the narrative")
        return words

    def read(self, narratives: Sequence[list[str]]) -> Iterator[Reading]:
        for first in range(0, len(narratives), BATCH):
            encoded = [encode_words(self.tokenizer, n) for n in narratives[first : first + BATCH]]
            tokens = torch.from_numpy(padded([encoding for encoding, _ in encoded], 0))
            with torch.no_grad(), self.autocast():
                words = self.network.read(tokens.to(self.device))
                probs = self.network.tagger(words.features).float().softmax(2).cpu().numpy()
                embeddings = self.network.dual.text(words).cpu().numpy()
            for rows, (_, firsts), embedding in zip(probs, encoded, embeddings, strict=True):
                yield Reading(rows[firsts], embedding)

    @torch.no_grad()
    def embed(self, bank: Bank) -> np.ndarray:
        """Return the bank's (N, width) image embeddings, to multiply by a narrative's."""
        parts = torch.from_numpy(bank.descriptors()).split(4096)
        return torch.cat([self.network.dual.image(p.to(self.device)).cpu() for p in parts]).numpy()

    def ranking(self, reading: Reading) -> np.ndarray:
        """Rank every image of the bank, nearest first."""
        return np.argsort(-(self._images @ reading.embedding))


def _points(stroke: ArrayLike) -> np.ndarray:
    points = np.reshape(np.asarray(stroke, float), (-1, 2))
    if not (np.abs(points - 0.5) <= 1.5).all():
        raise InputError("a stroke's x and y are shares of the width and height, from 0 to 1")
    return points.clip(0, 1)
