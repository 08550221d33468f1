import re
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import timdata
from builders.shapes import Recipe, Shapes
from builders.shapes.grammar import COLOURS, PLACES, SHAPES, SIZES, Solid, random_edit, random_scene
from builders.shapes.stage import shoot
from shards.masks import changed

PLACE, SIZE, COLOUR = (f"(?:{'|'.join(words)})" for words in (PLACES, SIZES, COLOURS))
THING = f"(?:{SIZE} )?(?:{COLOUR} )?(?:{'|'.join(SHAPES)}|object)"
GRAMMAR = re.compile(
    f"add {THING}(?: to {PLACE})?|remove (?:{PLACE} )?{THING}"
    f"|make (?:{PLACE} )?{THING} (?:{COLOUR}|{SIZE})"
)


def follow(instruction, scene):
    """Carry out an instruction from its words alone."""
    op, *words = instruction.split()
    if op == "add":
        size, colour, shape, _, place = words
        return scene | {Solid(place, size, colour, shape)}
    new = words.pop() if op == "make" else None
    (old,) = [solid for solid in scene if set(words) <= {*solid, "object"}]
    if not new:
        return scene - {old}
    return scene - {old} | {old._replace(**{"size" if new in SIZES else "colour": new})}


@given(st.integers())
def test_the_words_determine_the_target(seed):
    random = Random(seed)
    scene = random_scene(random)
    for _ in range(10):
        edit = random_edit(random, scene, vague_adds=False)
        assert follow(edit.instruction, scene) == edit.target != scene
        assert len({solid.place for solid in edit.target}) == len(edit.target)
        assert GRAMMAR.fullmatch(edit.instruction)
        assert GRAMMAR.fullmatch(random_edit(random, scene, vague_adds=True).instruction)


def test_the_grammar_is_that_of_real_css(shared):
    for line in (shared / "css" / "instructions.txt").read_text().splitlines():
        assert GRAMMAR.fullmatch(line)


def test_splits_share_no_scene_and_test_ignores_the_size_of_train():
    units = Shapes(Recipe(train_samples=3000, test_samples=3000)).plan(None).units
    scenes = [{s for _, e in edits for s in (e.source, e.target)} for edits in units.values()]
    assert sum(map(len, scenes)) == len(set.union(*scenes))
    assert {s: len(edits) for s, edits in units.items()} == {
        "train": 2850,
        "val": 150,
        "test": 3000,
    }
    assert (
        Shapes(Recipe(train_samples=5, test_samples=3000)).plan(None).units["test"] == units["test"]
    )


def test_solids_stand_where_their_places_say_and_cast_shadows():
    empty = shoot(frozenset(), None, (180, 120), None, Random()).pixels
    for number, place in enumerate(PLACES):
        solid = Solid(place, "large", "red", SHAPES[number % 3])
        shot = shoot(frozenset([solid]), solid, (180, 120), None, Random())
        y, x = np.argwhere(shot.subject).mean(0)
        assert (y // 40, (x > 70) + 0 + (x > 110)) == divmod(number, 3)
        assert np.ptp(shot.pixels[shot.subject][:, 0]) > 30
        assert (changed(empty, shot.pixels) & ~shot.subject).sum() > 50


def test_the_tolerant_mask_is_twice_as_good_under_jitter():
    builder, scores = Shapes(Recipe(jitter=True, train_samples=30, test_samples=0)), []
    for unit in builder.plan(None).units["train"]:
        (sample,), shots = builder.make("train", unit), builder.shots("train", unit)
        edit = shots[0].subject | shots[1].subject
        masks = changed(sample.source, sample.target), sample.mask > 0
        scores.append([(mask & edit).sum() / (mask | edit).sum() for mask in masks])
    plain, tolerant = np.mean(scores, 0)
    assert tolerant > max(2 * plain, 0.6)
    assert builder.about.recipe["aligned"] is False


def test_the_tolerant_mask_covers_a_solid_that_changes_size():
    builder, covered = Shapes(Recipe(jitter=True, train_samples=200, test_samples=0)), []
    for unit in builder.plan(None).units["train"]:
        if unit[1].instruction.endswith(tuple(SIZES)):
            (sample,), shots = builder.make("train", unit), builder.shots("train", unit)
            covered.append((sample.mask[shots[0].subject | shots[1].subject] > 0).mean())
    assert np.mean(np.array(covered) > 0.95) > 0.85


def test_a_mix_allows_for_the_least_shift_of_its_builds(tmp_path):
    small = {"train_samples": 2, "test_samples": 0, "size": "48x32", "workers": 1}
    for name, shift in {"still": None, "near": 0.03, "far": 0.05}.items():
        options = {"jitter": bool(shift), "tolerance": {"shift_fraction": shift}}
        timdata.build_shapes(tmp_path / name, **small, **options)
    mixes = ["far"], ["far", "near"], ["far", "still"]
    opened = [timdata.open_shards([tmp_path / name for name in mix]) for mix in mixes]
    assert [data.shift_fraction for data in opened] == [0.05, 0.03, 0]


def test_the_command_and_python_build_the_same_bytes(command, tmp_path):
    command(
        "timdata", "build", "shapes", "--samples", 20, "--size", "48x32", "--out", tmp_path / "a"
    )
    manifest = timdata.build_shapes(
        tmp_path / "b", train_samples=20, test_samples=20, size=(48, 32), workers=1
    )
    built = timdata.open_shards(tmp_path / "a")
    assert built.manifest == manifest
    for sample in built.split("test"):
        source, target = (
            {Solid(**solid) for solid in sample.meta.extra[f"{side}_objects"]}
            for side in ("source", "target")
        )
        assert follow(sample.instruction, source) == target
    assert len({sample.meta.extra["target_scene"] for sample in built.split("test")}) == 20


def test_recipes_come_from_toml(tmp_path):
    (tmp_path / "r.toml").write_text("train_samples = 2\ntest_samples = 0\nsize = '3x2'")
    assert timdata.build_shapes(tmp_path / "a", recipe=tmp_path / "r.toml").size == (3, 2)
    with pytest.raises(timdata.InputError, match="no recipe best"):
        timdata.build_shapes(tmp_path / "b", recipe="best")
