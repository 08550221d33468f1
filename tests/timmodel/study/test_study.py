import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from playwright.sync_api import expect

from shards.locate import open_shards
from shards.support.errors import InputError
from timmodel import make_study, tally_study

LEVELS = {"method-dark": 40, "method-grey": 120, "method-light": 200}


@pytest.fixture(scope="module")
def sets(toy_build, tmp_path_factory):
    """Write sets of flat pictures, each set in a size of its own."""
    root = tmp_path_factory.mktemp("sets")
    for name, level in LEVELS.items():
        (root / name).mkdir()
        for record in open_shards(toy_build).split("test").records():
            Image.new("RGB", (level, level), (level,) * 3).save(root / name / f"{record.key}.png")
    return [root / name for name in LEVELS]


def answers(key, rater, choose, folder, saved=0):
    votes = {}
    for number, (label, comparison) in enumerate(key.comparisons.items()):
        pictures = {owner: name for name, owner in comparison.pictures.items()}
        votes[label] = {"realism": pictures.get(choose(number), "neither")}
    content = {"study": key.study, "rater": rater, "name": rater, "saved": saved, "votes": votes}
    path = folder / f"{rater}-{saved}.json"
    path.write_text(json.dumps(content | {"format_version": 1}))
    return path


def test_the_page_tells_nothing_of_the_sets(sets, toy_build, tmp_path):
    key = make_study(sets, toy_build, tmp_path, samples=4)
    assert len(key.comparisons) == 12
    for file in (tmp_path / "page").rglob("*.*"):
        assert b"method-" not in file.read_bytes() + file.name.encode()
    assert len({Image.open(file).size for file in tmp_path.rglob("*.png")}) == 1


def test_a_rater_answers_reloads_and_is_counted(visit, sets, toy_build, tmp_path, command):
    options = "--shards", toy_build, "--out", tmp_path, "--samples", 12
    command("timmodel", "study", "make", sets[0], sets[2], *options)
    page = visit((tmp_path / "page" / "index.html").as_uri())
    page.get_by_label("Your name").fill("<b>A</b>")
    page.get_by_role("button", name="Start").click()
    sides = []
    for number in range(12):
        expect(page.locator("#caption")).to_be_hidden()
        shown = [image.get_attribute("src") for image in page.locator(".choice img").all()]
        sides.append(np.argmax([np.mean(Image.open(tmp_path / "page" / src)) for src in shown]))
        page.locator(".choice").nth(int(sides[-1])).click()
        if number == 5:
            page.reload()
            expect(page.locator("output")).to_have_text("<b>A</b>: 11 of 24 answered")
            page.keyboard.press("1")
            page.get_by_role("button", name="Back").click()
        expect(page.locator("#caption")).to_be_visible()
        page.keyboard.press("3")
    expect(page.get_by_text("Thank you")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download answers").click()
    realism, match = tally_study(tmp_path, [download.value.path()])["results"]
    assert realism["majority"] == {"first": 0, "second": 12, "neither": 0, "tied": 0}
    assert realism["p"] == pytest.approx(2 / 2**12)
    assert match["votes"] == {"first": 0, "second": 0, "neither": 12}
    orders = page.evaluate("[newRater('a').order, newRater('b').order]")
    assert [label for label, _ in orders[0]] != [label for label, _ in orders[1]]
    assert page.evaluate("new Set(Array.from({length: 64}, () => shuffled([0, 1])[0])).size") == 2


def test_no_reload_forgets_an_answer(visit, sets, toy_build, tmp_path):
    """Chromium's storage is lost in a race, so one reload proves little."""
    make_study(sets, toy_build, tmp_path, samples=4)
    page = visit((tmp_path / "page" / "index.html").as_uri())
    page.get_by_label("Your name").fill("A")
    page.get_by_role("button", name="Start").click()
    for answered in range(1, 25):
        page.keyboard.press("3")
        page.reload()
        expect(page.locator("output")).to_have_text(f"A: {answered} of 24 answered")


def test_a_second_tab_follows_the_first(visit, sets, toy_build, tmp_path):
    make_study(sets, toy_build, tmp_path, samples=4)
    first = visit((tmp_path / "page" / "index.html").as_uri())
    first.get_by_label("Your name").fill("A")
    first.get_by_role("button", name="Start").click()
    second = first.context.new_page()
    second.goto(first.url)
    expect(second.locator("output")).to_have_text("A: 0 of 24 answered")
    first.keyboard.press("3")
    expect(second.locator("output")).to_have_text("A: 1 of 24 answered")


def test_majorities_spread_and_test(sets, toy_build, tmp_path, command):
    key = make_study(sets[:2], toy_build, tmp_path, samples=10)
    dark, grey, _ = LEVELS
    answers(key, "a", lambda n: grey, tmp_path)
    answers(key, "a", lambda n: dark, tmp_path, saved=1)
    answers(key, "b", lambda n: dark if n < 8 else grey, tmp_path)
    answers(key, "c", lambda n: grey if n < 9 else None, tmp_path)
    tally = tally_study(tmp_path, [tmp_path])
    [result] = tally["results"]
    assert tally["raters"] == 3
    assert result["majority"] == {"first": 8, "second": 1, "neither": 0, "tied": 1}
    assert result["spread"] == {"2:1:0": 8, "1:2:0": 1, "1:1:1": 1}
    assert result["p"] == pytest.approx(2 * 10 / 2**9)
    assert (
        "method-dark wins 89%" in command("timmodel", "study", "tally", tmp_path, tmp_path).stdout
    )


@settings(max_examples=10)
@given(st.lists(st.sampled_from([*LEVELS, None]), min_size=9, max_size=9))
def test_every_vote_counts_once(sets, toy_build, tmp_path_factory, choices):
    folder = tmp_path_factory.mktemp("study")
    key = make_study(sets, toy_build, folder, samples=3)
    results = tally_study(folder, [answers(key, "a", choices.__getitem__, folder)])["results"]
    assert sum(sum(result["votes"].values()) for result in results) == 9
    assert all(result["p"] <= result["p_holm"] <= 1 for result in results)


def test_mistakes(sets, toy_build, tmp_path):
    one, other = tmp_path / "one", tmp_path / "other"
    key = make_study(sets, toy_build, one, samples=2)
    assert make_study(sets, toy_build, one, samples=2) == key
    with pytest.raises(InputError, match="another study"):
        make_study(sets, toy_build, one, samples=3)
    with pytest.raises(InputError, match="--out of"):
        tally_study(one / "page", [tmp_path])
    with pytest.raises(InputError, match="two or more"):
        make_study([sets[0], sets[0]], toy_build, other)
    with pytest.raises(InputError, match="--split"):
        make_study(sets, toy_build, other, split="val")
    make_study(sets, toy_build, other, samples=3)
    with pytest.raises(InputError, match="answers another study"):
        tally_study(other, [answers(key, "a", lambda n: None, tmp_path)])
