"""Single drawing steps from the CoDraw dialogues (Kim et al., 2019)."""

import hashlib
from collections.abc import Iterator
from random import Random
from typing import Any

from pydantic import NonNegativeInt

from builders.base import Map, Plan, Rejection, stable_hash
from builders.codraw import augment
from builders.codraw.canvas import Canvas, ClipArt, art_near
from builders.codraw.dialogues import WHERE, Dialogue, dialogue_files, read_dialogues
from builders.codraw.steps import DrawingStep, StepRules, split_steps
from builders.files import existing
from builders.holdout import with_val
from shards.instructions import MAX_INSTRUCTION_CHARACTERS
from shards.manifest import SPLITS, About, SplitName
from shards.masks import NO_BOX, bounding_box, difference_mask
from shards.sample import Meta, Sample
from shards.splits import split_named
from shards.support.errors import InputError
from shards.support.files import PathLike, file_sha256
from shards.support.settings import Size

STEPS_PER_DIALOGUE = 4.3


class Recipe(StepRules):
    size: Size = (160, 128)
    seed: int = 0
    mirrored: bool = False
    """Add each training step's mirror image, where its text can be mirrored safely."""
    templates_per_dialogue: NonNegativeInt = 0
    """This many steps with templated text are added for each dialogue, in `train` alone."""


RECIPES = {"default": Recipe(), "augmented": Recipe(mirrored=True, templates_per_dialogue=8)}


class CoDraw:
    def __init__(self, root: PathLike, art: PathLike | None, recipe: Recipe) -> None:
        root = existing(root, WHERE)
        self.recipe, self.files = recipe, dialogue_files(root)
        self.painter = ClipArt(art or art_near(root), recipe.size)
        inputs = "".join([self.painter.fingerprint, *map(file_sha256, self.files)])
        self.about = About(
            source="codraw",
            credit="CoDraw (Kim et al., 2019), drawn with the clip art of Abstract Scenes "
            "(Zitnick and Parikh, 2013)",
            licence="CC BY-NC 4.0 for the dialogues; the clip art is Microsoft's",
            size=recipe.size,
            recipe=recipe.model_dump(mode="json") | {"aligned": True},
            inputs=hashlib.sha256(inputs.encode()).hexdigest()[:16],
        )

    def plan(self, map: Map) -> Plan[Dialogue]:
        units: dict[SplitName, dict[str, Dialogue]] = {split: {} for split in SPLITS}
        for file in self.files:
            for dialogue in read_dialogues(file):
                if not (split := split_named(dialogue.name.partition("_")[0])):
                    raise InputError(
                        f"{file}: the name {dialogue.name} gives no split. "
                        "It should begin with train_, val_ or test_."
                    )
                units[split].setdefault(dialogue.name, dialogue)  # a second copy adds nothing
        ordered = {split: sorted(named.values()) for split, named in units.items()}
        rates: dict[SplitName, float] = dict.fromkeys(SPLITS, STEPS_PER_DIALOGUE)
        rates["train"] *= 1 + self.recipe.mirrored
        rates["train"] += self.recipe.templates_per_dialogue
        return Plan(with_val(ordered, lambda dialogue: [dialogue.name]), self.make, rates)

    def make(self, split: SplitName, dialogue: Dialogue) -> Iterator[Sample | Rejection]:
        try:
            found = list(split_steps(dialogue.rounds, self.recipe))
        except ValueError as error:
            yield Rejection("bad scene string", f"{dialogue.name} ({error})")
            return
        steps = [step for step in found if isinstance(step, DrawingStep)]
        if split == "train" and steps:
            found += self._augmented(steps, dialogue.name)
        latest = self.painter.blank
        for step in found:
            if isinstance(step, Rejection):
                yield step
                continue
            source = self.painter.draw(step.source, over=latest)
            latest = self.painter.draw(step.target, over=source)
            drawn = [
                {"object": piece.name, "box": self.painter.box(piece)}
                for piece in step.target
                if piece not in step.source
            ]
            yield _sample(dialogue.name, step, source, latest, drawn)

    def _augmented(self, steps: list[DrawingStep], name: str) -> Iterator[DrawingStep | Rejection]:
        if self.recipe.mirrored:
            yield from (augment.mirrored(s) or Rejection("text not mirrorable") for s in steps)
        random = Random(stable_hash(self.recipe.seed, name))
        for _ in range(self.recipe.templates_per_dialogue):
            yield augment.from_template(random.choice(steps), random)


def _sample(
    scene: str, step: DrawingStep, source: Canvas, target: Canvas, drawn: list[dict[str, Any]]
) -> Sample | Rejection:
    if len(step.instruction) > MAX_INSTRUCTION_CHARACTERS:
        return Rejection("instruction too long", f"{scene}, round {step.round}")
    mask = difference_mask(source.pixels, target.pixels)
    if (box := bounding_box(mask)) == NO_BOX:
        return Rejection("no visible change")
    meta = Meta(
        scene=scene,
        op=step.op,
        object=step.names[0] if len(step.names) == 1 else "several pieces",
        origin=step.origin,
        source_box=NO_BOX if step.op == "add" else box,
        target_box=NO_BOX if step.op == "remove" else box,
        extra={
            "round": step.round,
            "pieces": step.names,
            "drawn": drawn,
            "idempotent": step.op != "move",  # a scene holds each piece once at most
        },
    )
    return Sample(source.pixels, step.instruction, target.pixels, mask, meta)
