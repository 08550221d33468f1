"""Scenes on a 3x3 grid, and edits of them in the words of the CSS grammar."""

from random import Random
from typing import NamedTuple

from shards.support.settings import fingerprint

PLACES = tuple(
    f"{row}-{column}"
    for row in ("top", "middle", "bottom")
    for column in ("left", "center", "right")
)
SIZES = ("small", "large")
COLOURS = ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow")
SHAPES = ("circle", "rectangle", "triangle")
"""As in CSS, these are the words for a sphere, a cube and a cylinder."""

OBJECTS_PER_SCENE = (3, 6)
OP_WEIGHTS = {"make": 8319, "add": 2074, "remove": 1630}
"""CSS uses each verb this often."""
RESIZE_SHARE = 0.2
MENTION_CHANCES = (0.85, 0.6, 0.7, 0.6)
"""These chances of naming an object's place, size, colour and shape match CSS's word counts."""


class Solid(NamedTuple):
    place: str
    size: str
    colour: str
    shape: str


Scene = frozenset[Solid]


class ShapeEdit(NamedTuple):
    op: str
    instruction: str
    source: Scene
    before: Solid | None
    after: Solid | None

    @property
    def target(self) -> Scene:
        return frozenset(solid for solid in (*self.source - {self.before}, self.after) if solid)


def scene_id(scene: Scene) -> str:
    return fingerprint(sorted(scene))


def random_scene(random: Random) -> Scene:
    places = random.sample(PLACES, random.randint(*OBJECTS_PER_SCENE))
    return frozenset(_random_solid(random, place) for place in places)


def random_edit(random: Random, scene: Scene, vague_adds: bool) -> ShapeEdit:
    """Draw an edit whose words leave one possible target, unless it is a vague "add"."""
    (op,) = random.choices(list(OP_WEIGHTS), list(OP_WEIGHTS.values()))
    if op == "add":
        taken = {solid.place for solid in scene}
        new = _random_solid(random, random.choice([p for p in PLACES if p not in taken]))
        said = _mention(random, new) if vague_adds else new
        place = f" to {said.place}" if said.place else ""
        return ShapeEdit(op, f"add {_phrase(said._replace(place=''))}{place}", scene, None, new)

    old = random.choice(sorted(scene))
    said = _single_out(random, old, scene)
    if op == "remove":
        return ShapeEdit(op, f"remove {_phrase(said)}", scene, old, None)
    name, words = ("size", SIZES) if random.random() < RESIZE_SHARE else ("colour", COLOURS)
    word = random.choice([word for word in words if word not in old])
    return ShapeEdit(op, f"make {_phrase(said)} {word}", scene, old, old._replace(**{name: word}))


def _random_solid(random: Random, place: str) -> Solid:
    return Solid(place, random.choice(SIZES), random.choice(COLOURS), random.choice(SHAPES))


def _mention(random: Random, solid: Solid) -> Solid:
    """Return the solid with some of its words left blank."""
    chances = zip(solid, MENTION_CHANCES, strict=True)
    return Solid(*(word if random.random() < chance else "" for word, chance in chances))


def _single_out(random: Random, solid: Solid, scene: Scene) -> Solid:
    """Draw a mention of the solid that fits no other in the scene."""
    while True:
        said = _mention(random, solid)
        if not any(set(said) - {""} <= set(other) for other in scene - {solid}):
            return said


def _phrase(said: Solid) -> str:
    return " ".join(filter(None, said._replace(shape=said.shape or "object")))
