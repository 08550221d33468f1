"""The 58 kinds of clip art, and the scene strings that place them."""

from typing import NamedTuple

WIDTH, HEIGHT = 500, 400
DEPTH_SCALES = (1, 0.7, 0.49)
ABSENT_X = "-10000"

PREFIXES = ("s", "p", "hb0", "hb1", "a", "c", "e", "t")
SKY, BOY, GIRL = 0, 2, 3
POSES = (
    "with both arms out",
    "with both hands up",
    "kicking",
    "running",
    "sitting cross legged",
    "sitting with legs out",
    "waving",
)
EXPRESSIONS = ("angry", "laughing", "smiling", "sad", "surprised")
NAMES = (
    ["helicopter", "hot air balloon", "cloud", "sun", "lightning cloud", "rain cloud", "rocket",
     "plane"],
    ["bee", "slide", "sandbox", "grill", "swing", "tent", "table", "pine tree", "oak tree",
     "apple tree"],
    ["boy"] * len(POSES) * len(EXPRESSIONS),
    ["girl"] * len(POSES) * len(EXPRESSIONS),
    ["bear", "cat", "dog", "duck", "owl", "snake"],
    ["baseball cap", "crown", "chef hat", "pirate hat", "winter hat", "propeller hat", "witch hat",
     "viking hat", "purple glasses", "sunglasses"],
    ["pie", "pizza", "hot dog", "ketchup", "mustard", "burger", "soda"],
    ["baseball", "bucket", "beach ball", "basketball", "soccer ball", "tennis ball", "football",
     "frisbee", "bat", "balloons", "glove", "shovel", "racket", "kite", "fire"],
)  # fmt: skip
"""The names are indexed by type and subtype."""


class Piece(NamedTuple):
    type: int
    subtype: int
    x: float
    y: float
    depth: int
    flipped: bool

    @property
    def name(self) -> str:
        """A canvas holds each name once, so this is the piece's identity from round to round."""
        return NAMES[self.type][self.subtype]

    def mirrored(self) -> "Piece":
        return self._replace(x=WIDTH - self.x, flipped=not self.flipped)


Scene = tuple[Piece, ...]


def parse_scene(text: str) -> Scene:
    """List the pieces that are on the canvas. A malformed string raises ValueError."""
    fields = text.strip().removesuffix(",").split(",")[1:]
    if len(fields) % 8:
        raise ValueError("a piece does not have eight fields")
    return tuple(
        _piece(*fields[start + 2 : start + 8])
        for start in range(0, len(fields), 8)
        if fields[start + 4] != ABSENT_X
    )


def _piece(subtype: str, type: str, x: str, y: str, depth: str, flip: str) -> Piece:
    piece = Piece(int(type), int(subtype), float(x), float(y), int(depth), bool(int(flip)))
    if not (
        piece.type in range(len(NAMES))
        and piece.subtype in range(len(NAMES[piece.type]))
        and piece.depth in range(len(DEPTH_SCALES))
        and abs(piece.x) + abs(piece.y) < 1e6
    ):
        raise ValueError(f"there is no such piece as {piece}")
    return piece


def art_file(type: int, subtype: int) -> str:
    return f"{PREFIXES[type]}_{subtype}s.png"
