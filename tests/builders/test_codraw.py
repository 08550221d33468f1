import csv
import gzip
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import timdata
from builders.base import Rejection
from builders.codraw import CoDraw, Recipe, talk
from builders.codraw.canvas import BACKGROUND, FILES, ClipArt
from builders.codraw.dialogues import Round
from builders.codraw.pieces import Piece, art_file, parse_scene
from builders.codraw.steps import StepRules, split_steps
from shards.images.pixels import resize

SUN, MOVED_SUN = "s_3s.png,0,3,0,448,27.7,2,0", "s_3s.png,0,3,0,60,40,2,0"
DOG, PINE = "a_2s.png,1,2,4,100,300,0,1", "p_7s.png,2,7,1,400,200,1,0"
BOY, SAD_BOY = "hb0_2s.png,3,2,2,250,250,0,0", "hb0_3s.png,3,3,2,250,250,0,0"


def canvas(*pieces):
    return f"{len(pieces)},{','.join(pieces)}," if pieces else ""


def rounds(*turns):
    """Each turn is the teller's text, then the pieces on the canvas after it."""
    canvases = ["", *(canvas(*pieces) for _, *pieces in turns)]
    return [Round(turn[0], *canvases[i : i + 2]) for i, turn in enumerate(turns)]


def steps(*turns, **rules):
    return [
        step.reason if isinstance(step, Rejection) else (step.op, step.instruction, step.names)
        for step in split_steps(rounds(*turns), StepRules(**rules))
    ]


@pytest.fixture(scope="module")
def art(tmp_path_factory):
    """Noise in place of the clip art, which may not be redistributed."""
    folder, random = tmp_path_factory.mktemp("codraw") / "Pngs", np.random.default_rng(0)
    folder.mkdir()
    for name in FILES:
        shape = (400, 500, 3) if name == BACKGROUND else (41, 30, 4)
        Image.fromarray(random.integers(0, 256, shape, np.uint8)).save(folder / name)
    return folder


@pytest.fixture(scope="module")
def dialogues():
    turns = rounds(("sun on the right", SUN), ("dog facing left", SUN, DOG))
    dialog = [{"msg_t": r.text, "abs_b": r.before, "abs_d": r.after} for r in turns]
    return {name: {"dialog": dialog} for name in ("test_00003", "train_00001", "val_00002")}


def test_a_piece_is_absent_by_its_x_alone():
    assert parse_scene("") == parse_scene("0") == parse_scene("1,s_3s.png,0,3,0,-10000,5,2,0") == ()
    assert parse_scene(canvas(SUN)) == (Piece(0, 3, 448, 27.7, 2, False),)


def test_silent_corrections_stay_out_of_the_target():
    _, step = split_steps(rounds(("sun", SUN), ("dog", MOVED_SUN, DOG)), StepRules())
    assert step.target == parse_scene(canvas(SUN, DOG))


def test_a_description_is_carried_over_a_question_and_small_talk_is_dropped():
    assert steps(
        ("hi , ready ?",),
        ("ok sun top right , big tree on the right", SUN),
        ("a pine", SUN),
        ("medium , thanks !", SUN, PINE),
        ("dog under the tree . can i check ?", SUN, PINE, DOG),
    ) == [
        ("add", "sun top right , big tree on the right", ["sun"]),
        ("add", "big tree on the right . a pine . medium", ["pine tree"]),
        ("add", "dog under the tree .", ["dog"]),
    ]


def test_a_blank_before_is_not_a_cleared_canvas():
    dialogue = [*rounds(("sun", SUN)), Round("nice sun", "", canvas(SUN))]
    assert len(list(split_steps(dialogue, StepRules()))) == 1


def test_which_rounds_are_steps():
    turns = ("boy and sun", BOY, SUN), ("he is sad", SAD_BOY, SUN), ("lose the sun", SAD_BOY)
    assert steps(*turns) == [("add", "boy and sun", ["boy", "sun"])]
    assert steps(*turns, moves=True, single_pieces=True) == [
        "several pieces",
        ("move", "he is sad", ["boy"]),
        ("remove", "lose the sun", ["sun"]),
    ]
    assert steps(("", SUN), ("hello", SUN, DOG)) == ["no teller text", "only small talk"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dog on the right facing left", "dog on the left facing right"),
        ("sun is right above his right hand", "sun is right above his left hand"),
        ("right in the middle , leftmost", "right in the middle , rightmost"),
        ("upright bat , top right in the sky", "upright bat , top left in the sky"),
        ("boy is right of the tree", "boy is left of the tree"),
        ("ball right next to him", None),
        ("that 's right , sun on the left", None),
        ("only one thing left , a sun", None),
        ("cat facing r", None),
        ("sun topright", None),
    ],
)
def test_only_sides_are_mirrored(text, expected):
    assert talk.mirrored(text) == expected


PIECES = st.builds(
    Piece,
    type=st.integers(0, 7),
    subtype=st.integers(0, 5),
    x=st.floats(-60, 560),
    y=st.floats(-60, 460),
    depth=st.integers(0, 2),
    flipped=st.booleans(),
)


@given(st.lists(PIECES, max_size=5, unique_by=lambda piece: piece.name), st.integers(0, 5))
def test_redrawing_a_part_equals_drawing_the_whole(painters, pieces, kept):
    small, full = painters
    drawn = small.draw(tuple(pieces[1:]), over=small.draw(tuple(pieces[:kept]))).pixels
    whole = resize(full.draw(tuple(pieces[1:])).pixels, small.size)
    assert np.abs(drawn.astype(int) - whole).max() <= 1


@pytest.fixture(scope="module")
def painters(art):
    return ClipArt(art, (160, 128)), ClipArt(art, (500, 400))


def test_renders_match_the_official_ones(shared):
    folder, painter = shared / "codraw/RenderedScenes", ClipArt(shared / "codraw/Pngs", (500, 400))
    for row in csv.DictReader((folder / "scenes.tsv").read_text().splitlines(), delimiter="\t"):
        official = np.asarray(Image.open(folder / row["file"]).convert("RGB"), int)
        assert np.abs(painter.draw(parse_scene(row["scene"])).pixels - official).mean() < 1


def test_each_form_of_the_file_gives_the_same_shards(art, dialogues, tmp_path, command):
    whole = json.dumps({"count": 3, "stat": {}, "data": dialogues})
    (art.parent / "CoDraw_1_0.json").write_text(whole)
    (tmp_path / "c.json.gz").write_bytes(gzip.compress(whole.encode()))
    (tmp_path / "each").mkdir()
    for name, dialogue in dialogues.items():
        (tmp_path / "each" / f"{name}.json").write_text(json.dumps(dialogue))
    command("timdata", "build", "codraw", art.parent, "--out", tmp_path / "out")
    expected = timdata.open_shards(tmp_path / "out").manifest.splits
    assert [split.samples for split in expected.values()] == [2, 2, 2]
    for root in ("c.json.gz", "each"):
        built = timdata.build_codraw(tmp_path / root, tmp_path / f"{root}-out", art=art, workers=1)
        assert built.splits == expected


def test_the_downloads_are_found_as_they_arrive(art, dialogues, tmp_path):
    (file := tmp_path / "in/CoDraw/dataset/CoDraw_1_0.json").parent.mkdir(parents=True)
    file.write_text(json.dumps({"data": dialogues}))
    shutil.copytree(art, wrapped := tmp_path / "unpacked/AbstractScenes_v1.1/Pngs")
    archive = shutil.make_archive(tmp_path / "in/AbstractScenes_v1.1", "zip", tmp_path / "unpacked")
    ways = (file, art), (file, wrapped.parent), (file, archive), (tmp_path / "in", None)
    assert len({CoDraw(root, given, Recipe()).about.inputs for root, given in ways}) == 1
    (wrapped / "s_3s.png").unlink()
    with pytest.raises(timdata.InputError, match=r"lacks 1 of the 127 .* s_3s\.png"):
        CoDraw(file, wrapped, Recipe())
    with pytest.raises(timdata.InputError, match="Unpack it"):
        CoDraw(archive, art, Recipe())


def test_a_second_copy_of_a_dialogue_is_not_built(art, dialogues, tmp_path):
    for folder in (tmp_path / "in", tmp_path / "in/backup"):
        folder.mkdir()
        (folder / "train_00001.json").write_text(json.dumps(dialogues["train_00001"]))
    built = timdata.build_codraw(tmp_path / "in", tmp_path / "out", art=art, workers=1)
    assert built.splits["train"].samples == 2


def test_only_train_is_augmented(art, dialogues, tmp_path):
    (tmp_path / "c.json").write_text(json.dumps({"data": dialogues}))
    timdata.build_codraw(tmp_path / "c.json", tmp_path / "out", art=art, recipe="augmented")
    splits = timdata.open_shards(tmp_path / "out").splits
    origins = {name: [sample.meta.origin for sample in split] for name, split in splits.items()}
    assert origins["train"] == 2 * ["dialogue"] + 2 * ["mirrored"] + 8 * ["template"]
    assert origins["val"] == origins["test"] == 2 * ["dialogue"]
    original, mirrored = splits["train"][0], splits["train"][2]
    assert mirrored.instruction == "sun on the left"
    assert abs(160 - original.meta.target_box[2] - mirrored.meta.target_box[0]) <= 1
    assert all(sample.meta.extra["idempotent"] for sample in splits["train"])


def test_bad_input_is_named(art, dialogues, tmp_path):
    file, out = tmp_path / "c.json", tmp_path / "out"
    for content, message in [('{"data": {', "damaged"), ("[1]", "does not hold CoDraw")]:
        file.write_text(content)
        with pytest.raises(timdata.InputError, match=message):
            timdata.build_codraw(file, out, art=art)
    with pytest.raises(timdata.InputError, match="--art"):
        timdata.build_codraw(file, out)
    broken = {"dialog": [{"msg_t": "sun", "abs_b": "", "abs_d": "1,s_9s.png,0,9,0,5,5,0,0"}]}
    file.write_text(json.dumps({"data": dialogues | {"train_00009": broken}}))
    (line,) = timdata.build_codraw(file, out, art=art).rejected
    assert line.startswith("bad scene string: train_00009")


@given(
    st.dictionaries(st.integers(0, 17), st.text("0123456789-.,e naif\0", max_size=5), max_size=3)
)
def test_a_damaged_scene_string_gives_pieces_that_have_art_or_is_refused(changes):
    fields = [changes.get(n, field) for n, field in enumerate(canvas(SUN, DOG).split(","))]
    try:
        scene = parse_scene(",".join(fields))
    except ValueError:
        return
    assert all(art_file(piece.type, piece.subtype) in FILES for piece in scene)
    assert np.isfinite([(piece.x, piece.y) for piece in scene]).all()
