"""A line of Localized Narratives (Pont-Tuset et al., 2020): timed words, and a mouse trace."""

import re
from operator import itemgetter
from typing import NotRequired, Self

import cv2
import numpy as np
from pydantic import BaseModel, ValidationError
from typing_extensions import TypedDict

from shards.support.errors import InputError

POINTS_PER_SECOND = 20
"""This is a third of the recorded rate, which leaves the hull of a quick circle as it is."""

_WORD = re.compile(r"<unk>|\w+(?:'\w+)*")


def split_words(text: str) -> list[str]:
    """Split text into lower-case words with no punctuation, as in the TRECS authors' files."""
    return _WORD.findall(text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))


class Point(TypedDict):
    x: float
    y: float
    t: NotRequired[float]


class Utterance(TypedDict):
    utterance: str
    start_time: float
    end_time: float


class Recording(BaseModel, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True):
    annotator_id: str = ""
    caption: str = ""
    timed_caption: list[Utterance] = []
    traces: list[list[Point]] | None = None

    @classmethod
    def parse(cls, line: bytes, origin: object) -> Self:
        try:
            return cls.model_validate_json(line.removeprefix(b"\xef\xbb\xbf"))
        except ValidationError as error:
            fault = error.errors()[0]
            where = ".".join(map(str, fault["loc"]))
            raise InputError(
                f"{origin} is not one localized narrative: {where} {fault['msg']}"
            ) from None

    def phrases(self) -> list[tuple[list[str], float, float]]:
        """List each utterance that has words, with its start and end."""
        return [
            (words, said["start_time"], said["end_time"])
            for said in self.timed_caption
            if (words := split_words(said["utterance"]))
        ]

    def words(self) -> list[str]:
        timed = [word for words, _, _ in self.phrases() for word in words]
        return timed or split_words(self.caption)

    def points(self) -> np.ndarray:
        """Return (N, 3) x, y and seconds, in order of time, while the mouse was over the image."""
        timed = [point for stroke in self.traces or () for point in stroke if "t" in point]
        points = np.array(list(map(itemgetter("x", "y", "t"), timed)), float).reshape(-1, 3)
        points = points[((points[:, :2] >= 0) & (points[:, :2] <= 1)).all(1)]
        return points[np.unique(np.floor(points[:, 2] * POINTS_PER_SECOND), return_index=True)[1]]

    def trace(self) -> np.ndarray:
        """Return (N, 3) x, y and the number of the last word that had been begun."""
        points = self.points()
        starts = [
            start + (end - start) * place / len(words)
            for words, start, end in self.phrases()
            for place in range(len(words))
        ]
        if not starts:
            return points[:0]
        begun = np.searchsorted(np.maximum.accumulate(starts), points[:, 2], "right")
        return np.column_stack([points[:, :2], (begun - 1).clip(0)])


def in_pixels(points: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return (N, 2) int32 pixels, from x and y as shares of the width and height."""
    return np.clip(points[:, :2] * size, 0, np.subtract(size, 1)).astype(np.int32)


def hull_mask(pixels: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Fill the convex hull of (N, 2) pixels, as (H, W) bool. A straight stroke gives a line."""
    mask = np.zeros(size[::-1], np.uint8)
    return cv2.fillConvexPoly(mask, cv2.convexHull(pixels), (1,)).view(bool)
