import hashlib
import json
import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from builders.streets.camera import StreetCamera
from builders.streets.layout import StreetLayout
from builders.streets.render import far_to_near
from builders.streets.solids import Prop
from shards.labels import cityscapes
from tests.toy import contents
from timdata import InputError, sample_data

SMALL = {"frames": 7, "size": (128, 64)}


def beside(path, kind, suffix):
    name = path.name.replace("gtFine_instanceIds.png", suffix)
    return path.parents[3] / kind / path.parents[1].name / path.parent.name / name


@pytest.fixture(scope="module")
def maps(streets):
    paths = sorted(streets.glob("gtFine/*/*/*_gtFine_instanceIds.png"))
    return {path: np.asarray(Image.open(path)) for path in paths}


def test_frames_are_laid_out_and_encoded_as_in_cityscapes(streets, maps):
    assert [path.parents[1].name for path in maps] == ["train"] * 20 + ["val"] * 4
    train, val = ({p.name for p in (streets / "gtFine" / s).iterdir()} for s in ("train", "val"))
    assert len(train) == 12 and not train & val
    for path, ids in maps.items():
        assert (ids.dtype, ids.shape) == (np.uint16, (256, 512))
        labels = Image.open(beside(path, "gtFine", "gtFine_labelIds.png"))
        assert np.array_equal(labels, np.where(ids < 1000, ids, ids // 1000))
        assert {*ids[0], *ids[-1], *ids[:, 0], *ids[:, -1]} == {3}
        assert ids[224, 288] == ids[250, 256] == 1


def test_the_scenes_are_varied_and_hold_crowds(maps):
    ids = np.unique(list(maps.values()))
    classes = {cityscapes().classes[n // 1000 or n] for n in ids}
    wanted = "road sidewalk parking building wall fence pole vegetation terrain sky person rider"
    assert classes >= {*wanted.split(), "car", "truck", "bus", "bicycle", "traffic sign"}
    assert 24 in ids


def test_peoples_heights_agree_with_the_camera_file(maps):
    heights = []
    for path, ids in maps.items():
        camera = json.loads(beside(path, "camera", "camera.json").read_text())
        lens, mount = camera["intrinsic"], camera["extrinsic"]
        horizon = (lens["v0"] - lens["fy"] * math.tan(mount["pitch"])) / 4
        for person in np.unique(ids[ids // 1000 == 24]):
            rows = np.flatnonzero((ids == person).any(1))
            if len(rows) > 30:
                heights.append(mount["z"] * len(rows) / (rows[-1] + 1 - horizon))
    assert len(heights) > 10
    assert 1.6 < np.median(heights) < 1.9


def test_pictures_match_their_maps(maps):
    photos = [Image.open(beside(path, "leftImg8bit", "leftImg8bit.png")) for path in maps]
    pixels, ids = np.array(photos), np.array(list(maps.values()))
    sky, leaves, road = (pixels[ids == label].mean(0) for label in (23, 21, 7))
    assert (sky.argmax(), leaves.argmax()) == (2, 1)
    assert np.ptp(road) < 10


def test_the_label_maps_are_frozen(maps):
    """The golden test of the Cityscapes benchmark builds on them."""
    digest = hashlib.sha256(np.array(list(maps.values()), "<u2")).hexdigest()
    assert digest[:16] == "15fbd2555d776a0d"


@settings(max_examples=20)
@given(st.integers(0, 2**32))
def test_no_two_things_share_a_footprint(seed):
    for a, b in combinations(StreetLayout(np.random.default_rng(seed)).things, 2):
        reach = np.add(a.half_size, b.half_size)
        assert abs(a.x - b.x) >= reach[0] or abs(a.z - b.z) >= reach[1]


def test_a_bus_hides_the_pole_beyond_it_and_not_the_cyclist_beside_it():
    bus = Prop(None, 4, 20, half_size=(1.3, 6))
    pole, cyclist = (
        Prop(None, 6, 19, half_size=(0.1, 0.1)),
        Prop(None, 2.3, 22, half_size=(0.3, 1)),
    )
    assert list(far_to_near([cyclist, bus, pole], StreetCamera(0, 0, 0))) == [pole, bus, cyclist]


def test_workers_and_resuming_change_nothing(tmp_path, command):
    sample_data(tmp_path / "a", workers=1, **SMALL)
    command("timdata", "sample-data", tmp_path / "b", "--frames=7", "--size=128x64", "--workers=2")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    next((tmp_path / "b").rglob("*_leftImg8bit.png")).unlink()
    assert contents(sample_data(tmp_path / "b", **SMALL)) == contents(tmp_path / "a")


def test_other_options_need_overwrite_which_spares_other_files(tmp_path):
    before = contents(sample_data(tmp_path, workers=1, **SMALL))
    (tmp_path / "gtFine" / "mine.txt").write_text("mine")
    with pytest.raises(InputError, match="seed was 0, now 1"):
        sample_data(tmp_path, seed=1, **SMALL)
    after = contents(sample_data(tmp_path, frames=1, size="128x64", seed=1, overwrite=True))
    assert after.pop("gtFine/mine.txt") == b"mine"
    assert len([name for name in after if not name.startswith(".")]) == 5
    assert all(before[name] != data for name, data in after.items())


def test_real_data_is_never_touched(tmp_path):
    (tmp_path / "gtFine" / "train" / "aachen").mkdir(parents=True)
    with pytest.raises(InputError, match="not sample data, such as gtFine"):
        sample_data(tmp_path, overwrite=True)
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    "options", [{"frames": 0}, {"size": "512"}, {"size": (1, 1)}, {"size": "8192x8192"}]
)
def test_bad_options_are_named(tmp_path, options):
    with pytest.raises(InputError, match=next(iter(options))):
        sample_data(tmp_path / "new", **options)
    assert not (tmp_path / "new").exists()
