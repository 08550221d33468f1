"""`timdata edit`, on generated streets."""

import csv
import json
import shutil
import signal
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import timdata
from shards.labels import class_ids
from tests.processes import Process
from timdata import InputError
from timdata.edit.requests import Request, outputs_of

HEADER = ("frame", "op", "object", "class", "x", "y", "name")


@pytest.fixture(scope="module")
def cars(streets):
    """Each frame that has a car is listed with its largest one."""
    found = {}
    for name, frame in timdata.find_frames(streets).items():
        if own := [x for x in timdata.Street.read(frame).objects if x.kind == "car"]:
            found[name] = max(own, key=lambda car: car.area)
    return found


@pytest.fixture
def removals(cars, tmp_path):
    return table(tmp_path, [(name, "remove", car.id) for name, car in list(cars.items())[:6]])


def table(folder, rows, header=HEADER, encoding="utf-8", **dialect):
    with (path := folder / "edits.csv").open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def pixels(path):
    return np.asarray(Image.open(path))


def contents(folder):
    files = [path for path in folder.rglob("[!.]*") if path.is_file()]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_a_removal_changes_the_object_in_every_file_and_little_else(streets, cars, tmp_path):
    name, car = next(iter(cars.items()))
    before = timdata.Street.read(timdata.find_frames(streets)[name])
    out = tmp_path / "out"
    (record,) = timdata.edit(streets, table(tmp_path, [(name, "remove", car.id)]), out, workers=1)
    assert (record["status"], record["op"], record["objects"]) == ("done", "remove", [car.id])
    assert [json.loads(line) for line in (out / "edits.jsonl").open()] == [record]
    instances, gone = pixels(out / record["instances"]), before.instances == car.id
    assert np.array_equal(instances != before.instances, gone)
    assert np.array_equal(pixels(out / record["labels"]), class_ids(instances))
    changed = (pixels(out / record["photo"]) != before.photo).any(axis=2)
    assert changed[gone].mean() > 0.95
    assert changed.sum() < 3 * gone.sum()
    assert (out / "sheet.png").is_file()
    assert len(timdata.find_frames(out)) == 1


def test_rows_of_one_name_apply_in_order_and_give_one_frame(streets, cars, tmp_path):
    name, car = next(iter(cars.items()))
    rows = [
        (name, "remove", car.id, "", "", "", "../Swap 1"),
        (name, "add", "", "person"),
        ("", "add", "", "car", "", "", "../Swap 1"),
        (name, "remove", car.id, "", "", "", "../Swap 1"),
    ]
    removed, alone, added, again = timdata.edit(streets, table(tmp_path, rows), tmp_path / "out")
    assert removed["instances"] == added["instances"] != alone["instances"]
    assert removed["instances"].endswith(f"/{name}-Swap-1_gtFine_instanceIds.png")
    assert (again["status"], "instances" in again) == ("refused", False)
    ids = set(np.unique(pixels(tmp_path / "out" / added["instances"])))
    assert car.id not in ids
    assert set(added["objects"]) <= ids


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (("nowhere", "remove", 26000), "no frame 'nowhere'"),
        ((None, "paint", 26000), "no operation 'paint'"),
        ((None, "remove"), "fill in the row's object"),
        ((None, "remove", "the car"), "Give an instance id"),
        ((None, "remove", 26999), "no object 26999"),
        ((None, "remove", "1e30"), "no object"),
        ((None, "add", "", "dragon"), "no class of object"),
        ((None, "add", "", "car", 200), "fill in the row's y"),
        ((None, "add", "", "car", "nan", 200), "number of pixels"),
        ((None, "add", "", "car", 200, 5), "not on the ground"),
        ((None, "pull", 26000, "", 200, 200), "takes no x and y"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_go_on(streets, cars, tmp_path, row, reason):
    name, car = next(iter(cars.items()))
    rows = [(row[0] or name, *row[1:]), (name, "remove", car.id)]
    bad, good = timdata.edit(streets, table(tmp_path, rows), tmp_path / "out", workers=1)
    assert (bad["status"], bad["objects"], bad["place"]) == ("refused", [], "edits.csv, line 2")
    assert reason in bad["reason"]
    assert good["status"] == "done"
    assert len(timdata.find_frames(tmp_path / "out")) == 1


def test_a_table_from_a_spreadsheet_gives_the_same_frames(streets, cars, tmp_path):
    name, car = next(iter(cars.items()))
    timdata.edit(streets, table(tmp_path, [(name, "remove", car.id)]), tmp_path / "clean")
    rows = [(f"{car.id}.0", " Remove ", f"C:\\data\\{name}_leftImg8bit.png", "a note"), ("",) * 4]
    saved = table(tmp_path, rows, ("Object", "OP", "Frame ", "why"), "utf-8-sig", delimiter=";")
    timdata.edit(streets, saved, tmp_path / "saved")
    assert contents(tmp_path / "saved") == contents(tmp_path / "clean")


def test_the_seed_alone_decides_the_bytes(streets, cars, tmp_path):
    edits = table(tmp_path, [(name, "add", "", "car") for name in list(cars)[:4] * 2])
    for out, workers, seed in ("a", 1, 0), ("b", 2, 0), ("c", 1, 1):
        records = timdata.edit(streets, edits, tmp_path / out, workers=workers, seed=seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")
    assert records[0]["target_box"] != records[4]["target_box"]


def test_a_killed_command_resumes_to_the_same_bytes(streets, removals, tmp_path):
    records = timdata.edit(streets, removals, tmp_path / "whole", workers=1)
    out, fourth = tmp_path / "out", records[3]["photo"].rpartition("/")[2]
    words = "timdata", "edit", streets, removals, "--out", out, "--workers", 1
    Process(*words, pause_at=fourth).paused().signal(signal.SIGKILL).ends(-signal.SIGKILL)
    first = (out / records[0]["photo"]).stat().st_mtime_ns
    assert timdata.edit(streets, removals, out, workers=1) == records
    assert (out / records[0]["photo"]).stat().st_mtime_ns == first
    assert contents(out) == contents(tmp_path / "whole")


def test_other_edits_need_overwrite_which_keeps_the_users_files(streets, cars, removals, tmp_path):
    timdata.edit(streets, removals, out := tmp_path / "out", workers=1)
    (mine := out / "gtFine/notes.txt").write_text("mine")
    other = table(tmp_path, [(next(iter(cars)), "add", "", "person")])
    with pytest.raises(InputError, match="--overwrite"):
        timdata.edit(streets, other, out, workers=1)
    timdata.edit(streets, other, out, workers=1, overwrite=True)
    assert len(timdata.find_frames(out)) == 1
    assert mine.read_text() == "mine"
    with pytest.raises(InputError):
        timdata.edit(streets, other, streets, overwrite=True)


def test_frames_need_no_photos_and_a_damaged_one_stops_only_itself(streets, removals, tmp_path):
    root = shutil.copytree(streets / "gtFine", tmp_path / "maps/gtFine").parent
    next(iter(timdata.find_frames(root).values())).instances.path.write_bytes(b"damaged")
    damaged, *others = timdata.edit(root, removals, tmp_path / "out", workers=1)
    assert "instanceIds.png" in damaged["reason"]
    assert {(record["status"], "photo" in record) for record in others} == {("done", False)}


def test_added_objects_come_from_the_frames_own_split_or_from_objects(streets, cars, tmp_path):
    val = timdata.find_frames(streets / "gtFine/val")
    train = [name for name in cars if name not in val]
    edits = table(tmp_path, [(name, "add", "", "car") for name in train[:5]])

    def donors(out, **options):
        records = timdata.edit(streets, edits, tmp_path / out, workers=1, **options)
        return {record["donor"].partition("#")[0] in val for record in records if "donor" in record}

    assert donors("own") == {False}
    assert donors("given", objects=streets / "gtFine/val") == {True}


def test_the_command_reports_refusals_and_succeeds(command, streets, cars, tmp_path):
    name, car = next(iter(cars.items()))
    edits = table(tmp_path, [(name, "remove", car.id), (name, "fly")])
    said = command("timdata", "edit", streets, edits, "--out", tmp_path / "out").stdout
    assert "1 done and 1 refused" in said
    assert "line 3: There is no operation 'fly'" in said
    edits = table(tmp_path, [(name, "remove")], ("image", "op"))
    failed = command("timdata", "edit", streets, edits, "--out", tmp_path / "new", fails=True)
    assert "no frame column" in failed.stderr
    assert not (tmp_path / "new").exists()


@given(st.lists(st.sampled_from(["", "a", "A", "a-000002", "000001", "é", "a_b/.."]), max_size=8))
def test_outputs_get_distinct_names_of_three_parts(names):
    requests = [Request(row, "", "ulm_000001_000019", name) for row, name in enumerate(names, 1)]
    stems = [output.stem for output in outputs_of(requests)]
    assert len({stem.lower() for stem in stems}) == len(set(names) - {""}) + names.count("")
    assert all(stem.count("_") == 2 and "/" not in stem for stem in stems)


def test_no_input_may_lie_in_the_output(streets, removals, tmp_path):
    timdata.edit(streets, removals, out := tmp_path / "out", workers=1)
    before = contents(out)
    for root, edits, objects in (
        (out, removals, None),
        (streets, out / "edits.jsonl", None),
        (streets, removals, out / "gtFine"),
    ):
        with pytest.raises(InputError, match="holds the input"):
            timdata.edit(root, edits, out, objects=objects, overwrite=True)
    assert contents(out) == before


def test_an_output_inside_the_frames_is_no_input_and_a_retouched_one_stays(
    streets, removals, tmp_path
):
    root = shutil.copytree(streets, tmp_path / "root")
    records = timdata.edit(root, removals, root / "edited", workers=1)
    assert timdata.find_frames(root).keys() == timdata.find_frames(streets).keys()
    (retouched := root / "edited" / records[0]["photo"]).write_text("mine")
    assert timdata.edit(root, removals, root / "edited", workers=1) == records
    assert retouched.read_text() == "mine"


def test_a_flat_folder_takes_any_names_and_keeps_the_val_cities_apart(streets, cars, tmp_path):
    names = ["front_camera_001", "zu\u0308rich_1", "frankfurt_000000_000294"]
    frames, root = timdata.find_frames(streets), tmp_path / "flat"
    root.mkdir()
    for name, old in zip(names, cars, strict=False):
        shutil.copy(frames[old].instances.path, root / f"{name}_gtFine_instanceIds.png")
        Image.open(frames[old].photo.path).save(root / f"{name}_leftImg8bit.jpeg")
    rows = [(name, "remove", car.id) for name, car in zip(names, cars.values(), strict=False)]
    records = timdata.edit(root, table(tmp_path, rows), tmp_path / "out", workers=1)
    assert [record["photo"].split("/")[1] for record in records] == ["train", "train", "val"]


def test_a_record_lists_the_objects_that_an_addition_covers(streets):
    frames, seen = timdata.find_frames(streets), []
    library = timdata.Library(frames, workers=1)
    for frame in list(frames.values())[:8]:
        street = timdata.Street.read(frame, library=library, seed=np.int64(3))
        with suppress(timdata.Refusal):
            after = street.add("car", 256, 190)
            seen += after.record.covered
            lost = set(np.unique(street.instances)) - set(np.unique(after.instances))
            assert {i for i in lost if i > 1000} == set(after.record.covered)
    assert seen
