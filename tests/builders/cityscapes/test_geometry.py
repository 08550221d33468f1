import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.base import Rejection
from builders.cityscapes import Recipe, edits
from builders.cityscapes.places import CutoutPool
from builders.cityscapes.sampler import EditSampler
from builders.scene.cutout import Cutout, candidates
from builders.scene.fill import without
from builders.scene.placement import Unfit, place
from shards.sample import Sample
from tests.builders.cityscapes.drawn import box, scene, street

RECIPE = Recipe()
CAR = Cutout("car", np.full((30, 36), 26, np.uint8), 1.52, 0.0, "donor")


def put_car(ids, lateral, distance):
    return place(scene(ids), CAR, box("car", lateral, distance), RECIPE.placement)


@given(st.integers(85, 130), st.floats(10, 30))
def test_the_horizon_follows_from_road_and_objects(horizon, distance):
    objects = [("car", -2.5, distance), ("car", 2.5, 18), ("person", 6.5, 25)]
    assert scene(street(objects, horizon)).ground.horizon == pytest.approx(horizon, abs=2)


@given(st.sampled_from(["pull", "push"]), st.floats(-2, 2), st.floats(13, 22))
def test_a_moved_car_keeps_its_lane_and_changes_distance_by_the_ratio(op, lateral, distance):
    before = scene(street([("car", lateral, distance)]))
    (car,) = before.things.values()
    subject = edits.Subject(before, car, without(before, car), Cutout.of(before, car), car.box)
    moved = edits.change(op, subject, RECIPE).after
    expected = box("car", lateral, distance / 1.5 if op == "pull" else distance * 1.5)
    assert moved.box == pytest.approx(expected, abs=2)


@given(st.floats(-7, 7), st.floats(16, 30))
def test_a_car_stands_on_the_road_or_not_at_all(lateral, distance):
    if abs(lateral) > 4.6:
        with pytest.raises(Unfit):
            put_car(street(), lateral, distance)
    elif abs(lateral) < 3.2:
        assert put_car(street(), lateral, distance)[1].box == box("car", lateral, distance)


@given(st.floats(-1.5, 1.5), st.floats(12, 19))
def test_no_two_cars_share_ground(lateral, distance):
    with pytest.raises(Unfit):
        put_car(street([("car", 0, 15.5)]), lateral, distance)


@given(st.floats(8, 13) | st.floats(21, 40))
def test_the_nearer_of_a_pole_and_a_car_is_in_front(pole_distance):
    ids = street()
    ids[20 : box("car", 0, pole_distance)[3], 255:258] = 17
    ids[100:125, 252:261] = 20
    after, _ = put_car(ids, 0, 15)
    assert after.labels[[115, 140], 256].tolist() == ([20, 17] if pole_distance < 15 else [26, 26])


def test_the_ego_vehicle_stays_in_front():
    ids = street()
    ids[190:, 280:300] = 1
    after, car = put_car(ids, 0, 7.5)
    assert car.box[3] > 190
    assert (after.labels[ids == 1] == 1).all()


@given(st.sampled_from(["car", "person", "truck"]), st.floats(-6, 6), st.floats(16, 30))
def test_a_fill_restores_the_street_and_touches_nothing_else(kind, lateral, distance):
    before = scene(street([(kind, lateral, distance)]))
    (thing,) = before.things.values()
    after, hole = without(before, thing), before.owners > 0
    assert (after.labels == before.labels)[~hole].all()
    assert (after.labels == street())[hole].mean() > 0.9
    assert not after.things


def test_a_pole_behind_a_removed_car_reaches_the_ground():
    ids = street([("car", 3.5, 14)])
    ids[30:140, 400:403][ids[30:140, 400:403] < 1000] = 17
    before = scene(ids)
    after = without(before, before.things[1])
    lowest = np.flatnonzero(after.labels[:, 401] == 17)[-1]
    assert lowest > before.things[1].box[1] + 10
    assert after.labels[lowest + 1, 401] == 8


def test_a_rider_and_the_bicycle_beneath_are_one_object():
    ids = street()
    ids[100:130, 200:210], ids[130:150, 198:212], ids[130:150, 300:330] = 25000, 33001, 33000
    found = {thing.kind_name: thing.box for thing in scene(ids).things.values()}
    assert found == {"cyclist": (198, 100, 212, 150), "bicycle": (300, 130, 330, 150)}


def test_the_bank_prefers_whole_objects_and_never_takes_cut_ones():
    ids = street([("car", 0, 15), ("car", 3, 25), ("person", 2.9, 18), ("car", -4.2, 10)])
    ids[:, :2] = 3
    found = list(candidates("frame", scene(ids), RECIPE.bank))

    def donors(min_cutouts):
        bank = CutoutPool(found, RECIPE.updated({"bank.min_cutouts": min_cutouts}))
        return [cutout.donor for cutout in bank.by_kind["car"]]

    assert donors(1) == ["frame#26002"]
    assert donors(8) == ["frame#26002", "frame#26000"]


IDS = st.integers(0, 33) | st.integers(24, 33).map(lambda label: label * 1000)
BLOCKS = st.tuples(IDS, *(st.integers(0, side) for side in (512, 256, 200, 120)))


@given(st.booleans(), st.lists(BLOCKS, max_size=12), st.integers(0, 1000))
def test_any_jumble_of_labels_gives_edits_or_rejections(on_street, blocks, seed):
    ids = street() * on_street
    for value, x, y, width, height in blocks:
        ids[y : y + height, x : x + width] = value
    jumble = scene(ids)
    bank = CutoutPool([CAR, *candidates("frame", jumble, RECIPE.bank)], RECIPE)
    recipe = RECIPE.updated({"attempts": 2})
    made = list(
        EditSampler("frame", jumble, bank, recipe, np.random.default_rng(seed)).samples(4, "train")
    )
    samples = [sample for sample in made if isinstance(sample, Sample)]
    assert len(samples) + made.count(Rejection("quota not met")) == 4
    for sample in samples:
        assert not sample.mask[np.isin(ids, (1, 2, 3))].any()
