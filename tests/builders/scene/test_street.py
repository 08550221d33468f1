import json
import pickle
import subprocess
import sys
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders.scene.records import Refusal
from builders.scene.street import Street
from shards.images.pixels import resize, size_of
from shards.labels import cityscapes, class_ids
from shards.support.errors import InputError
from tests.builders.cityscapes.drawn import box, street

RED = (220, 20, 20)
OPS = st.sampled_from(["remove", "pull", "push", "move", "add", "replace"])
SHARES = st.floats(0, 0.999)
EDITS = st.tuples(OPS, SHARES, SHARES, SHARES, st.sampled_from(["car", "person", "rider"]))


def photo_of(ids, red=None):
    """Paint each class in its own grainy colour, and one instance in red."""
    colours = cityscapes().paint(class_ids(ids)) // 2 + 40
    colours[ids == red] = RED
    return colours + np.random.default_rng(0).integers(0, 12, (*ids.shape, 1), np.uint8)


def is_red(photo):
    return (photo[..., 0] > 170) & (photo[..., 2] < 60)


def apply(before, op, which, across, down, kind):
    height, width = before.instances.shape
    ids = [found.id for found in before.objects] or [26000]
    instance, point = ids[int(which * len(ids))], (across * width, (0.45 + 0.4 * down) * height)
    arguments = {"move": (instance, *point), "add": (kind,), "replace": (instance, kind)}
    return getattr(before, op)(*arguments.get(op, (instance,)))


def check_edit(before, after, used):
    """Assert all that holds for every edit. `used` holds the ids that the frame has had."""
    old, new, record = before.instances, after.instances, after.record
    assert np.array_equal(class_ids(new), after.labels)
    assert (np.isin(old, record.objects) | np.isin(new, record.objects))[old != new].all()
    assert (new == old)[np.isin(old, (1, 2, 3))].all()
    present = {int(value) for value in np.unique(new) if value >= 1000}
    assert {found.id for found in after.objects} <= present <= used | set(record.objects)
    kept = present & used & set(record.objects)
    assert bool(kept) == (record.op in ("pull", "push", "move"))
    assert json.loads(json.dumps(record.as_json()))["status"] == "done"
    if before.photo is not None:
        assert after.photo.shape == before.photo.shape
        far = np.ones(old.shape, bool)
        for x0, y0, x1, y1 in filter(None, (record.source_box, record.target_box)):
            reach = 8 + 3 * max(y1 - y0, x1 - x0)
            far[max(y0 - reach // 3, 0) : y1 + reach, max(x0 - reach, 0) : x1 + reach] = False
        assert (after.photo == before.photo)[resize(far, size_of(after.photo))].all()


def check_edits(current, edits):
    used = set(np.unique(current.instances).tolist())
    for edit in edits:
        with suppress(Refusal):
            after = apply(current, *edit)
            check_edit(current, after, used)
            current, used = after, used | set(after.record.objects)


@settings(max_examples=25)
@given(
    st.integers(0, 15), st.sampled_from([0, 0.5, 1, 1.5]), st.lists(EDITS, min_size=2, max_size=3)
)
def test_maps_agree_ids_are_kept_or_fresh_and_far_pixels_stay(
    frames, library, number, scale, edits
):
    ids, photo = frames[number].read()
    photo = resize(photo, (int(512 * scale), int(256 * scale))) if scale else None
    check_edits(Street(ids, photo, library=library), edits)


IDS = st.integers(0, 33) | st.integers(24, 33).map(lambda label: label * 1000)
BLOCKS = st.tuples(IDS, *(st.integers(0, side) for side in (256, 128, 150, 90)))


@given(st.booleans(), st.booleans(), st.lists(BLOCKS, max_size=10), st.lists(EDITS, max_size=3))
def test_any_jumble_gives_edits_or_refusals(library, on_street, borrows, blocks, edits):
    ids = street()[::2, ::2] * on_street
    for value, x, y, width, height in blocks:
        ids[y : y + height + 1, x : x + width + 1] = value
    check_edits(Street(ids, photo_of(ids), library=library if borrows else None), edits)


def test_every_instance_can_be_removed(frames, library):
    before = Street.read(frames[0], library=library)
    for instance in np.unique(before.instances[before.instances >= 1000]):
        assert instance not in before.remove(instance).instances


def test_a_removed_car_leaves_textured_road_and_takes_its_shadow():
    ids, (x0, _, x1, foot) = street([("car", 0, 12)]), box("car", 0, 12)
    photo, shadow = photo_of(ids, red=26000), np.s_[foot : foot + 5, x0 - 8 : x1 + 40]
    photo[shadow] //= 3
    after, empty = Street(ids, photo).remove(26000), photo_of(street())
    assert not is_red(after.photo).any()
    assert after.photo[shadow].mean() == pytest.approx(empty[shadow].mean(), abs=4)
    hole = np.s_[foot - 30 : foot, x0:x1, 1]
    assert after.photo[hole].std() == pytest.approx(empty[hole].std(), rel=0.4)


@pytest.mark.parametrize("op", ["pull", "push"])
def test_a_moved_car_keeps_its_pixels_where_its_id_is(op):
    ids = street([("car", -1, 15)])
    after = getattr(Street(ids, photo_of(ids, red=26000)), op)(26000)
    expected = box("car", -1, 10 if op == "pull" else 22.5)
    assert after.record.target_box == pytest.approx(expected, abs=2)
    car, red = after.instances == 26000, is_red(after.photo)
    assert (car & red).sum() > 0.8 * (car | red).sum()


@pytest.mark.parametrize("with_photo", [False, True])
def test_a_half_hidden_car_is_completed_under_its_own_id(library, with_photo):
    ids = street([("car", 1, 20), ("car", -0.4, 12)])
    before = Street(ids, photo_of(ids, red=26000) if with_photo else None, library=library)
    after = before.remove(26001)
    assert [found.id for found in after.objects] == [26000]
    assert after.objects[0].area > 1.15 * (ids == 26000).sum()
    assert not (after.instances == 26).any()


def test_a_far_bus_that_shows_over_a_car_stays_far_when_the_car_goes(library):
    ids, (x0, top, x1, _) = street([("car", 0, 13)]), box("car", 0, 13)
    ids[top - 12 : top, x0:x1] = 28000
    before = Street(ids, photo_of(ids), library=library)
    (_, bus), (completed,) = before.objects, before.remove(26000).objects
    assert completed.area > bus.area
    assert completed.distance_m > bus.distance_m / 1.6
    assert before.move(26000, (x0 + x1) / 2, before.objects[0].box[3]).record.status == "done"


def test_a_car_behind_a_pole_is_whole_once_it_has_moved():
    ids = street([("car", 0, 15)])
    ids[20:175, 255:258] = 17
    after = Street(ids, photo_of(ids, red=26000)).move(26000, 330, 150)
    assert cv2.connectedComponents((after.instances == 26000).view(np.uint8))[0] == 2
    x0, y0, x1, y1 = after.record.target_box
    assert is_red(after.photo)[y0 + 3 : y1 - 3, x0 + 3 : x1 - 3].all()


def test_a_car_that_the_edge_cuts_in_half_is_not_moved_into_view():
    ids = street([("car", -4.6, 10)])
    with pytest.raises(Refusal, match="too much hidden or cut off"):
        Street(ids, photo_of(ids)).move(26000, 256, 176)


def test_a_rider_and_the_bicycle_go_together_and_keep_both_ids():
    ids = street()
    ids[90:130, 200:216], ids[130:155, 198:218] = 25000, 33004
    assert Street(ids).remove(33004).record.objects == (25000, 33004)
    assert {25000, 33004} <= set(np.unique(Street(ids).push(25000).instances))


def test_removing_what_was_just_added_restores_the_frame_but_not_its_id(library):
    ids = street([("car", -2.5, 20)])
    before = Street(ids, photo_of(ids), library=library)
    restored = before.add("car", 300, 160).remove(26001)
    assert np.array_equal(restored.photo, before.photo)
    assert np.array_equal(restored.instances, ids)
    assert restored.add("car").record.objects == (26002,)


def test_a_seed_gives_the_same_bytes(frames, library):
    def edited(seed, lender):
        before = Street.read(frames[1], library=lender, seed=seed)
        return before.remove(before.objects[0].id).add("person").photo.tobytes()

    assert (
        edited(1, library) == edited(1, pickle.loads(pickle.dumps(library))) != edited(2, library)
    )


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda s: s.remove(26007), "no object 26007. Choose one of 26000, 26001"),
        (lambda s: s.move(26000, 256, 20), "not on the ground"),
        (lambda s: s.move(26000, float("nan"), 150), "not on the ground"),
        (lambda s: s.move(26000, 470, 138), "would not stand on road or parking"),
        (lambda s: s.move(26000, 350, 152), "would run into object 26001"),
        (lambda s: s.pull(26001, 5), "outside the picture"),
        (lambda s: s.push(26001, 0), "must be above 1"),
        (lambda s: s.add("giraffe"), "Choose from person"),
        (lambda s: s.add("car", x=100), "both x and y"),
        (lambda s: Street(s.instances).add("car"), "Give a library"),
    ],
)
def test_a_refusal_says_what_to_do(library, edit, words):
    with pytest.raises(Refusal, match=words) as refusal:
        edit(Street(street([("car", -2.5, 20), ("car", 2.5, 15)]), library=library))
    record = pickle.loads(pickle.dumps(refusal.value)).record.as_json()
    assert (record["status"], record["objects"]) == ("refused", [])


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ((street().astype(float),), "array of integers"),
        ((street() + 100,), "no Cityscapes instance id"),
        ((street(), np.zeros((256, 256, 3), np.uint8)), "same frame"),
        ((street(), np.zeros((256, 512), np.uint8)), "RGB"),
    ],
)
def test_wrong_arrays_are_named(arrays, words):
    with pytest.raises(InputError, match=words):
        Street(*arrays)


def test_editing_a_map_imports_neither_numba_nor_torch():
    script = """
import sys
from builders.scene.street import Street
from tests.builders.cityscapes.drawn import street
Street(street([("car", 1, 20), ("car", 0, 12)])).remove(26001).push(26000)
assert not {"numba", "torch"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
