"""Further training steps: mirrored ones, and ones whose text is made from a template."""

from random import Random

from builders.codraw import talk
from builders.codraw.pieces import BOY, EXPRESSIONS, GIRL, NAMES, POSES, SKY, Piece, Scene
from builders.codraw.steps import DrawingStep

SIZES = (("large", "big"), ("medium",), ("small",))
COLUMNS = {
    "at the left edge": 35,
    "on the left": 115,
    "left of center": 190,
    "in the center": 250,
    "right of center": 310,
    "on the right": 385,
    "at the right edge": 465,
}
SKY_ROWS = {"cut off at the top": 15, "high in the sky": 55, "low in the sky": 105}
GROUND_ROWS = {
    "on the horizon": 160,
    "just below the horizon": 215,
    "halfway down the grass": 275,
    "near the bottom": 340,
}
"""Each phrase stands for this centre on the 500x400 canvas."""
SCATTER_PIXELS = 8
DRAWN_FACING_LEFT = {"oak tree", "rocket", "kite"}
"""Tellers say that the rest of the clip art faces right, until it is flipped."""
TYPE_WEIGHTS = (5, 6, 3, 3, 3, 2, 1, 3)


def mirrored(step: DrawingStep) -> DrawingStep | None:
    if (text := talk.mirrored(step.instruction)) is None:
        return None
    source, target = (tuple(map(Piece.mirrored, scene)) for scene in (step.source, step.target))
    return step._replace(instruction=text, source=source, target=target, origin="mirrored")


def from_template(base: DrawingStep, random: Random) -> DrawingStep:
    """Add a random piece to the source of `base`, in words that say all there is to say of it."""
    type, subtype = _new_piece(base.source, random)
    column, x = random.choice(list(COLUMNS.items()))
    row, y = random.choice(list((SKY_ROWS if type == SKY else GROUND_ROWS).items()))
    x, y = (centre + random.randint(-SCATTER_PIXELS, SCATTER_PIXELS) for centre in (x, y))
    piece = Piece(type, subtype, x, y, random.randrange(len(SIZES)), random.random() < 0.5)

    name = piece.name
    if type in (BOY, GIRL):
        pose, expression = divmod(subtype, len(EXPRESSIONS))
        name = f"{EXPRESSIONS[expression]} {name} {POSES[pose]}"
    facing = "left" if piece.flipped != (piece.name in DRAWN_FACING_LEFT) else "right"
    parts = [f"{random.choice(SIZES[piece.depth])} {name}", column, row, f"facing {facing}"]
    random.shuffle(parts)
    text = random.choice((" , ", " ")).join(parts)
    return DrawingStep("add", text, base.source, (*base.source, piece), base.round, "template")


def _new_piece(scene: Scene, random: Random) -> tuple[int, int]:
    present = {piece.name for piece in scene}
    while True:
        (type,) = random.choices(range(len(NAMES)), TYPE_WEIGHTS)
        if NAMES[type][subtype := random.randrange(len(NAMES[type]))] not in present:
            return type, subtype
