import numpy as np
import pytest

from builders.cityscapes import Recipe, edits
from builders.cityscapes.places import Spot
from builders.cityscapes.replay import replay
from builders.scene.cutout import Cutout
from builders.scene.street import Street
from tests.builders.cityscapes.drawn import box, scene, street

RECIPE = Recipe()
SPOT = Spot(Cutout("car", np.full((30, 36), 26, np.uint8), 1.52, 0, "donor"), box("car", 0, 15), 7)


@pytest.mark.parametrize("op", edits.OPS)
def test_a_builders_edit_of_a_pasted_car_is_replayed_at_the_frames_size(library, op):
    plan = scene(street())
    if op == "add":
        edit = edits.add(plan, SPOT, RECIPE)
    else:
        edit = edits.change(op, edits.pasted(plan, SPOT, RECIPE), RECIPE)
    frame = Street(street().repeat(2, axis=0).repeat(2, axis=1), library=library)
    *streets, instance = replay(edit, frame, RECIPE.pull_ratio)
    for planned, made in zip((edit.source, edit.target), streets, strict=True):
        ours, theirs = made.instances[::2, ::2] == instance, planned.labels == 26
        assert (ours & theirs).sum() >= 0.5 * (ours | theirs).sum()
