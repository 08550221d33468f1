"""Put an edit into words, from `wordings.toml`. Nothing here knows whether it was pasted."""

import tomllib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from builders.cityscapes.places import DISTANCES_M, Spot
from builders.cityscapes.references import Reference
from shards.labels import cityscapes
from shards.manifest import SplitName

FAVOURITE_SHARE = 0.3
"""The first entry of a list is the plainest, and is taken this often before any other draw."""


@cache
def wordings(name: str = "wordings") -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"{name}.toml").read_text("utf-8"))


def sentences(op: str, split: SplitName, unseen: bool) -> list[str]:
    shared = wordings()["test_only" if unseen else "sentences"][op]
    return shared + wordings("paraphrases")[op] if split == "train" else shared


class InstructionWriter:
    """A writer words one instruction. With `unseen`, it takes a sentence that only `test` has."""

    def __init__(self, random: np.random.Generator, split: SplitName, unseen: bool) -> None:
        self.split, self.unseen = split, unseen
        self._random = random
        self._words = wordings()

    def choose(self, references: Sequence[Reference]) -> Reference:
        forms = self._words["references"]
        bounds = np.cumsum([forms[reference.form]["weight"] for reference in references])
        return references[bounds.searchsorted(self._random.random() * bounds[-1])]

    def change(self, op: str, kind: str, reference: Reference) -> str:
        phrase = self._pick(self._words["references"][reference.form]["say"]).format(
            noun=self._noun(kind),
            side=reference.side,
            anchor=reference.anchor and self._noun(reference.anchor),
        )
        return self._styled(self._sentence(op).format(it=phrase))

    def add(self, spot: Spot) -> str:
        words = self._words["add"]
        side = "left" if "left" in spot.side else "right"
        sides = words["sides"][spot.side.replace(side, "side")]
        distance = self._pick(words["distances"][spot.distance])
        surfaces = words["surfaces"].get(cityscapes().classes[spot.surface], [""])
        place = self._pick(words["orders"] if distance else words["orders"][:1]).format(
            side=self._pick(sides).format(side=side),
            distance=distance.format(metres=round(DISTANCES_M[spot.distance])),
            surface=self._pick(surfaces) if self._random.random() < words["surface_share"] else "",
        )
        noun = self._noun(spot.cutout.kind_name)
        one = f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"
        return self._styled(self._sentence("add").format(one=one, place=place))

    def _sentence(self, op: str) -> str:
        return self._pick(sentences(op, self.split, self.unseen))

    def _noun(self, kind: str) -> str:
        return self._pick(self._words["nouns"][kind])

    def _pick(self, choices: Sequence[str]) -> str:
        chance = (self._random.random() - FAVOURITE_SHARE) / (1 - FAVOURITE_SHARE)
        return choices[int(max(chance, 0) * len(choices))]

    def _styled(self, sentence: str) -> str:
        style = self._words["style"]
        manners, capital, stop = self._random.random(3)
        if sentence.startswith("~"):
            sentence = sentence[1:]
        elif manners < style["polite_share"]:
            sentence = self._pick(style["polite"]).format(do=sentence)
        sentence = " ".join(sentence.split()).replace(" ,", ",")
        if capital < style["capital_share"]:
            sentence = sentence[0].upper() + sentence[1:]
        if stop < style["stop_share"] and not sentence.endswith("?"):
            sentence += self._pick(style["stops"])
        return sentence
