"""Draw label maps from words, with a trained run."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from tokenizers import Tokenizer

from shards.coco import coco_stuff
from shards.errors import InputError
from shards.traces import split_words
from shards.words import check_instruction
from timmodel.devices import autocast, pick_device, pick_precision
from timmodel.narration.bank import Bank
from timmodel.narration.composition import Drawing, compose
from timmodel.narration.config import NarrateRunInfo, Rules
from timmodel.narration.network import NarrationNetwork, encode_words
from timmodel.narration.phrases import spoken_phrases, typed_phrase
from timmodel.pretrained import described_bert
from timmodel.runs import Run
from timmodel.tokens import padded

BATCH = 64
MAX_PHRASES = 40
LEAD_IN = ["in", "this", "image", "we", "can", "see"]
"""How narrators begin. A typed phrase is tagged as if it had been spoken so."""


class Reading(NamedTuple):
    chances: np.ndarray
    """(words, classes)."""
    embedding: np.ndarray

    @property
    def tags(self) -> np.ndarray:
        return self.chances.argmax(1)


class Narrator:
    """A run of `train_narrator`, loaded once."""

    def __init__(
        self, run: Path | str, device: str | None = None, rules: Rules | None = None
    ) -> None:
        folder = Run(run)
        model = folder.info(NarrateRunInfo).config.model
        (bert, tokenizer), bank = described_bert(folder.text), Bank.load(folder.folder)
        network = NarrationNetwork(bert, model.width, bank.features.shape[1])
        folder.load_weights(network)
        self._set_up(network.to(pick_device(device)), tokenizer, bank, rules)

    @classmethod
    def around(cls, network: NarrationNetwork, tokenizer: Tokenizer, bank: Bank) -> Self:
        """A narrator over a network that is still being trained."""
        narrator = cls.__new__(cls)
        narrator._set_up(network, tokenizer, bank, None)
        return narrator

    def _set_up(
        self, network: NarrationNetwork, tokenizer: Tokenizer, bank: Bank, rules: Rules | None
    ) -> None:
        self.bank, self.rules, self.label_space = bank, rules or Rules(), coco_stuff()
        self._network, self._tokenizer = network.eval(), tokenizer
        self._device = next(network.parameters()).device
        self._images = self.embed(bank)

    def draw(self, text: str) -> Drawing:
        """A narrative without a trace, laid out as in the nearest images."""
        return self.follow(self.words_of(text), np.zeros((0, 3)))

    def follow(self, words: list[str], trace: np.ndarray) -> Drawing:
        """Spoken words, and (N, 3) points: x and y from 0 to 1, and the number of a word."""
        reading = next(self.read([words]))
        phrases = spoken_phrases(words, reading.chances, trace, self.rules.stray_share)
        return compose(phrases, self.bank, self.ranking(reading), self.rules)

    def sketch(self, strokes: Sequence[tuple[str, ArrayLike]]) -> Drawing:
        """Typed phrases, each of one class, with the (x, y) points of its stroke or with none."""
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
            encoded = [encode_words(self._tokenizer, n) for n in narratives[first : first + BATCH]]
            tokens = torch.from_numpy(padded([encoding for encoding, _ in encoded], 0))
            with torch.no_grad(), autocast(self._device, pick_precision(self._device)):
                words = self._network.read(tokens.to(self._device))
                chances = self._network.tagger(words.features).float().softmax(2).cpu().numpy()
                embeddings = self._network.dual.text(words).cpu().numpy()
            for rows, (_, firsts), embedding in zip(chances, encoded, embeddings, strict=True):
                yield Reading(rows[firsts], embedding)

    @torch.no_grad()
    def embed(self, bank: Bank) -> np.ndarray:
        """(N, width), to be multiplied by a reading's embedding."""
        parts = torch.from_numpy(bank.descriptors()).split(4096)
        return torch.cat(
            [self._network.dual.image(p.to(self._device)).cpu() for p in parts]
        ).numpy()

    def ranking(self, reading: Reading) -> np.ndarray:
        """Every image of the bank, nearest first."""
        return np.argsort(-(self._images @ reading.embedding))


def _points(stroke: ArrayLike) -> np.ndarray:
    points = np.reshape(np.asarray(stroke, float), (-1, 2))
    if not (np.abs(points - 0.5) <= 1.5).all():
        raise InputError("a stroke's x and y are shares of the width and height, from 0 to 1")
    return points.clip(0, 1)
