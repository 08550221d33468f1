"""Split a dialogue into steps, each of which stands on its own."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from pydantic import NonNegativeInt

from builders.base import Rejection
from builders.codraw import talk
from builders.codraw.dialogues import Round
from builders.codraw.pieces import Scene, parse_scene
from shards.support.settings import Settings


class StepRules(Settings):
    single_pieces: bool = False
    """Keep only the steps that concern one piece."""
    moves: bool = False
    """Also keep the rounds that add nothing, but move, alter or remove pieces."""
    corrected_rounds: bool = True
    """Keep the rounds in which the drawer also touched other pieces, without those corrections."""
    carried_rounds: NonNegativeInt = 3
    """Text that describes a piece is looked for this many rounds back."""


class DrawingStep(NamedTuple):
    op: str
    instruction: str
    source: Scene
    target: Scene
    round: int
    origin: str = "dialogue"

    @property
    def names(self) -> list[str]:
        """List the names of the pieces that differ between source and target."""
        return sorted({piece.name for piece in set(self.source) ^ set(self.target)})


class Turn(NamedTuple):
    """A turn is a round with its text split into clauses and its scenes parsed."""

    clauses: list[str]
    before: Scene
    after: Scene

    @property
    def added(self) -> Scene:
        return _missing(self.after, self.before)


def split_steps(rounds: Sequence[Round], rules: StepRules) -> Iterator[DrawingStep | Rejection]:
    turns = list(_turns(rounds))
    for number, turn in enumerate(turns):
        altered = set(turn.before) - set(turn.after)
        if added := turn.added:
            earlier = turns[max(0, number - rules.carried_rounds) : number]
            text = talk.sentence(_carried(earlier, added) + turn.clauses)
            step = DrawingStep("add", text, turn.before, turn.before + added, number)
        elif altered and rules.moves:
            op = "remove" if len(_missing(turn.before, turn.after)) == len(altered) else "move"
            step = DrawingStep(op, talk.sentence(turn.clauses), turn.before, turn.after, number)
        else:
            continue
        if not rounds[number].text:
            yield Rejection("no teller text")
        elif added and altered and not rules.corrected_rounds:
            yield Rejection("other pieces corrected")
        elif rules.single_pieces and len(step.names) > 1:
            yield Rejection("several pieces")
        elif not step.instruction:
            yield Rejection("only small talk")
        else:
            yield step


def _turns(rounds: Sequence[Round]) -> Iterator[Turn]:
    """Parse the rounds. A blank `before`, common in last rounds, is not a cleared canvas."""
    parsed, previous = cache(parse_scene), ""
    for text, before, after in rounds:
        yield Turn(talk.clauses(text), parsed(before or previous), parsed(after))
        previous = after


def _missing(pieces: Scene, others: Scene) -> Scene:
    names = {piece.name for piece in others}
    return tuple(piece for piece in pieces if piece.name not in names)


def _carried(earlier: Sequence[Turn], added: Scene) -> list[str]:
    """Collect what the teller said of the added pieces before the drawer placed them."""
    carried: list[str] = []
    on_topic = False
    for turn in earlier:
        # "Tree" is no mention of a new tree while another is on the canvas.
        words = _words(added) - _words(turn.after)
        named = [i for i, clause in enumerate(turn.clauses) if talk.mentions(clause, words)]
        if turn.added:  # its first clauses describe what was drawn then
            start = named[0] if named else len(turn.clauses)
            on_topic = bool(named)
        else:  # a description that drew a question, or the answer to one
            on_topic = bool(named) or (on_topic and turn.before == turn.after)
            start = 0 if on_topic else len(turn.clauses)
        if part := talk.sentence(turn.clauses[start:]):
            carried.append(part if part[-1] in ".!?" else f"{part} .")
    return carried


def _words(scene: Scene) -> frozenset[str]:
    return frozenset().union(*(talk.words_for(piece.name) for piece in scene))
