"""The audit's reader of instructions: which objects could a person take the text to mean?"""

import re
from dataclasses import dataclass

WIDTH = 512
FOCAL_LENGTH_TIMES_HEIGHT = 566 * 1.22
NOUNS = {
    r"(motor)?(bi)?cyclist|(motor)?(bike|cycle) rider|rider on a bicycle": 25,
    r"person|pedestrian": 24,
    r"car|automobile": 26,
    r"truck|lorry": 27,
    r"bus": 28,
    r"caravan|camper": 29,
    r"trailer": 30,
    r"train|tram": 31,
    r"motorcycle|motorbike": 32,
    r"bicycle|bike": 33,
}
ANY_NOUN = re.compile(rf"\b({'|'.join(NOUNS)})\b")
PLACES = {
    r"far (left|right)|edge|all the way|extreme|very (left|right)": (0.28, 0.5),
    r"slightly|just (left|right)|a little|a bit": (0.05, 0.21),
    r"left|right": (0.17, 0.35),
    r"": (0, 0.09),
}
DISTANCES = {
    r"very close|very near|really close|as close as": 7,
    r"nearby|close|foreground|near us": 10,
    r"(?<!too )far away|in the distance|background|long way|far from": 25,
    r"": 15,
}


@dataclass(eq=False)
class Seen:
    label: int
    box: tuple
    crowd: bool = False

    def __post_init__(self):
        self.foot = self.box[3]

    @property
    def offset(self):
        return (self.box[0] + self.box[2]) / 2 / WIDTH - 0.5

    def metres(self, horizon):
        return FOCAL_LENGTH_TIMES_HEIGHT / max(self.foot - horizon, 1)


def first_match(table, text):
    return next(value for pattern, value in table.items() if re.search(pattern, text))


def labels_named(text):
    return [
        next(label for pattern, label in NOUNS.items() if re.fullmatch(pattern, match[0]))
        for match in ANY_NOUN.finditer(text)
    ]


def side_named(text):
    return -1 if "left" in text else 1 if "right" in text else 0


def adds_there(text, added, horizon):
    text = text.lower()
    inner, outer = first_match(PLACES, text)
    offset = side_named(text) * added.offset or abs(added.offset)
    stated = re.search(r"(\d+) m", text)
    metres = int(stated[1]) if stated else first_match(DISTANCES, text)
    near_enough = 0.8 < added.metres(horizon) / metres < 1.25
    return labels_named(text) == [added.label] and inner <= offset <= outer and near_enough


def meant(text, objects, horizon):
    """One object if the text is clear, and otherwise none or several."""
    text = text.lower()
    label, *anchor = labels_named(text)
    side, pool = side_named(text), [o for o in objects if o.label == label]
    rank = 1 if "second" in text else 0

    if anchor:
        anchors = [o for o in objects if o.label == anchor[0]]
        if len(anchors) != 1:
            return []
        if side:
            return [o for o in pool if side * (o.offset - anchors[0].offset) > 0]
        x0, _, x1, _ = anchors[0].box
        return ranked(pool, lambda o: max(o.box[0] - x1, x0 - o.box[2], 0), 0, 0.03 * WIDTH)
    if re.search(r"(left|right)-?most|furthest to the|second.* from the (left|right)", text):
        return ranked(pool, lambda o: -side * o.offset, rank, 0.03)
    if side:
        pool = [o for o in pool if side * o.offset > 0]
    elif re.search(r"middle|cent(er|re)|ahead|in front of me", text):
        pool = [o for o in pool if abs(o.offset) < 0.12]

    def depth(o):
        return -max(o.foot - horizon, 1)

    if re.search(r"nearest|closest|first", text):
        return ranked(pool, depth, rank, 1)
    if re.search(r"farthest|furthest|most distant", text):
        return ranked(pool, lambda o: -depth(o), 0, 1)
    if re.search(r"the near(by)? |foreground", text):
        return [o for o in pool if o.metres(horizon) < 20]
    if re.search(r"the distant|in the distance|background", text):
        return [o for o in pool if o.metres(horizon) > 16]
    return pool


def ranked(pool, key, rank, margin):
    """Those within `margin` of the given rank. A crowd up to there spoils the count."""
    order = sorted(pool, key=key)
    if len(order) <= rank or any(o.crowd for o in order[: rank + 1]):
        return []
    return [o for o in order if abs(key(o) - key(order[rank])) < margin]
