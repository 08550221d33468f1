"""Meet one frame's quota of edits: balanced, varied, and each different from the rest."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np

from builders.base import Rejection
from builders.cityscapes import edits
from builders.cityscapes.edits import OPS, SceneEdit, Subject, editable
from builders.cityscapes.places import CutoutPool, Spot, free_spots, named_spots
from builders.cityscapes.recipe import Recipe
from builders.cityscapes.samples import as_sample, check_visible
from builders.cityscapes.wordings import InstructionWriter
from builders.scene.placement import Unfit, place
from builders.scene.scene import Scene, Thing, window
from shards.manifest import SplitName
from shards.sample import Sample

SPOTS_PER_KIND = 6
"""A kind is kept for several tries, or the kinds that are easy to place would crowd it out."""

COMPANIES = 2
"""This many bystanders are tried, to make a used edit of a native object new."""
PATIENCE = 3
"""The frame gives up on an operation that misses this many turns in a row."""

Attempt = Callable[[], SceneEdit]
Finish = Callable[[SceneEdit, Sample], Sample]


class EditSampler:
    def __init__(
        self,
        name: str,
        scene: Scene,
        bank: CutoutPool,
        recipe: Recipe,
        random: np.random.Generator,
        photos: Finish | None = None,
    ) -> None:
        """`photos` turns the sample of an edit's label maps into one of photos."""
        self._photos = photos
        self.name, self.scene, self.bank = name, scene, bank
        self.recipe, self.random = recipe, random
        own = list(editable(scene, recipe)) if recipe.native.share else []
        self._natives = {op: [thing for thing, ops in own if op in ops] for op in OPS}
        self._uses: Counter[tuple[str, int]] = Counter()
        self._subjects: dict[int, Subject] = {}
        self._seen: set[tuple[int, int]] = set()

    def samples(self, quota: int, split: SplitName) -> Iterator[Sample | Rejection]:
        """Operations take turns. One that the frame has no room for leaves its turns to others."""
        order = [OPS[index] for index in self.random.permutation(len(OPS))]
        unseen_share = self.recipe.unseen_wording_share if split == "test" else 0
        made: Counter[str] = Counter()
        misses: Counter[str] = Counter()
        while made.total() < quota and (open_ops := [op for op in order if misses[op] < PATIENCE]):
            op = min(open_ops, key=made.__getitem__)
            misses[op] += 1
            writer = InstructionWriter(
                self.random, split, unseen=self.random.random() < unseen_share
            )
            for attempt in self._attempts(op):
                try:
                    sample = as_sample(self.name, edit := attempt(), writer, self.recipe)
                    self._check_new(sample)
                    sample = self._photos(edit, sample) if self._photos else sample
                except Unfit as reason:
                    yield Rejection(str(reason))
                    continue
                yield sample
                made[op] += 1
                misses[op] = 0
                break
        for _ in range(quota - made.total()):
            yield Rejection("quota not met")

    def _attempts(self, op: str) -> Iterator[Attempt]:
        own_first = self.random.random() < self.recipe.native.share
        if own_first:
            yield from self._native_attempts(op)
        if self.bank:
            yield from self._pasted_attempts(op)
        if not own_first:
            yield from self._native_attempts(op)

    def _native_attempts(self, op: str) -> Iterator[Attempt]:
        """Try the least used object first, and among those anything before a car."""
        natives = self._natives[op]
        things = [natives[index] for index in self.random.permutation(len(natives))]
        things.sort(key=lambda thing: (self._uses[op, thing.number], thing.kind_name == "car"))
        for thing in things:
            if not self._uses[op, thing.number]:
                yield partial(self._first_native_edit, op, thing)
            for _ in range(COMPANIES if thing in natives else 0):
                yield partial(self._native_edit, op, thing)

    def _first_native_edit(self, op: str, thing: Thing) -> SceneEdit:
        """An object that does not allow `op` in its own frame is never tried for it again."""
        self._natives[op].remove(thing)
        if thing.number not in self._subjects:
            self._subjects[thing.number] = edits.native(self.scene, thing, self.recipe)
        edit = edits.change(op, self._subjects[thing.number], self.recipe)
        check_visible(edit, self.recipe)
        self._natives[op].append(thing)
        if self.random.random() < self.recipe.bystander_share:
            with suppress(Unfit):
                return self._native_edit(op, thing)
        self._uses[op, thing.number] += 1
        return edit

    def _native_edit(self, op: str, thing: Thing) -> SceneEdit:
        self._uses[op, thing.number] += 1
        return edits.change(op, self._in_company(self._subjects[thing.number]), self.recipe)

    def _in_company(self, subject: Subject) -> Subject:
        """Paste a bystander that does not touch the subject, so that the edit is a new sample."""
        for spot in islice(self._free_spots(subject.scene, "remove"), self.recipe.attempts):
            if (subject.scene.owners[window(spot.box, 2)] == subject.thing.number).any():
                continue
            with suppress(Unfit):
                scene, behind = (
                    place(one, spot.cutout, spot.box, self.recipe.placement)[0]
                    for one in (subject.scene, subject.behind)
                )
                return Subject(scene, subject.thing, behind, subject.cutout, subject.box)
        return subject

    def _pasted_attempts(self, op: str) -> Iterator[Attempt]:
        # If it were the only pasted object, a photo's seams would give the named one away.
        scene, needs_company = self.scene, bool(self._photos) and op != "add"
        if self.random.random() < self.recipe.bystander_share or needs_company:
            for spot in islice(self._free_spots(scene, "remove"), self.recipe.attempts):
                with suppress(Unfit):
                    scene, _ = place(scene, spot.cutout, spot.box, self.recipe.placement)
                    break
        if needs_company and scene is self.scene:
            return
        if op == "add":
            for spot in self._spots(partial(named_spots, scene)):
                yield partial(edits.add, scene, spot, self.recipe)
        else:
            for spot in self._free_spots(scene, op):
                yield partial(self._pasted_edit, op, scene, spot)

    def _pasted_edit(self, op: str, scene: Scene, spot: Spot) -> SceneEdit:
        return edits.change(op, edits.pasted(scene, spot, self.recipe), self.recipe)

    def _free_spots(self, scene: Scene, op: str) -> Iterator[Spot]:
        """Yield places from which `op` ends within the recipe's range of distances."""
        rules, ratio = self.recipe.placement, self.recipe.pull_ratio
        near = rules.min_distance_m * (ratio if op == "pull" else 1)
        far = rules.max_distance_m / (ratio if op == "push" else 1)
        return self._spots(partial(free_spots, scene, (near, far)))

    def _spots(self, find: Callable[..., Iterator[Spot]]) -> Iterator[Spot]:
        for _ in range(self.recipe.attempts if self.bank else 0):
            cutouts = self.bank.pick_kind(self.random)
            yield from islice(find(cutouts, self.recipe, self.random), SPOTS_PER_KIND)

    def _check_new(self, sample: Sample) -> None:
        pair = zlib.crc32(sample.source.data), zlib.crc32(sample.target.data)
        if pair in self._seen:
            raise Unfit("duplicate")
        self._seen.add(pair)
