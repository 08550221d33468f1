import json
import os
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.fixtures import chromium, visit  # noqa: F401
from tests.toy import Toy, toy_files, toy_sample, write_tar
from timdata import InputError, inspect, open_shards, run_build
from timdata.inspect import survey, views
from timdata.inspect.gallery import contact_sheet

HOSTILE = '</script><img src=x onerror="window.ran=1">"[bold]{{ 7*7 }}\x1b[2J'


def test_json_has_the_counts(toy_build, command):
    report = json.loads(command("timdata", "inspect", toy_build, "--json").stdout)
    train = report["splits"]["train"]
    assert (train["samples"], train["ops"]) == (250, {"add": 125, "remove": 125})
    assert (train["objects"], train["scenes"]) == ({"car": 200, "person": 50}, 125)
    assert train["mask_percent"]["median"] == 100 * (4 * 8) / (16 * 32)
    assert train["mask_percent"]["histogram"]["≤10%"] == 250
    assert (train["wording"]["distinct"], train["wording"]["words"]["mean"]) == (250, 5)
    assert report["rejections"] == {"too small": 28}
    assert [(pair["scenes"], pair["pasted_objects"]) for pair in report["leakage"]] == [(0, 0)] * 3


def test_the_benchmark_is_named_and_its_fingerprint_survives_repacking(
    toy_build, tmp_path, command
):
    stated = open_shards(toy_build).manifest.splits["test"].fingerprint
    assert f"toy-v1, fingerprint {stated}" in command("timdata", "inspect", toy_build).stdout
    records = list(open_shards(toy_build).split("test").records())[::-1]
    files = {f"{n}.{m}": data for n, r in enumerate(records) for m, data in r.members.items()}
    report = inspect(write_tar(tmp_path / "test.tar", files))
    assert (report.benchmark, report.splits["test"].fingerprint) == (None, stated)


def test_part_of_a_split_is_not_the_benchmark(tmp_path):
    stated = run_build(Toy({"test": 110}), tmp_path, workers=1).splits["test"]
    report = inspect(tmp_path / stated.shards[1].path)
    assert (report.benchmark, report.splits["test"].ops) == (None, {"add": 5, "remove": 5})
    assert report.splits["test"].fingerprint != stated.fingerprint


def test_leaked_scenes_and_pasted_objects_are_found(tmp_path, capsys):
    leaks = {
        ("test", 0): toy_sample("test", scene="train.1"),
        ("test", 1): toy_sample("test", extra={"donor": "train#2"}),
        ("test", 2): toy_sample("test", extra={"bystanders": [{"donor": "train#3"}]}),
    }
    run_build(Toy({"train": 9, "test": 4}, twist=lambda *place: leaks.get(place)), tmp_path)
    views.show(report := inspect(tmp_path))
    assert (report.leakage[0].scenes, report.leakage[0].pasted_objects) == (1, 2)
    assert "train and test share train.1, train#2, train#3" in capsys.readouterr().out


def test_a_large_split_is_sampled_and_says_so(toy_build, monkeypatch, capsys):
    monkeypatch.setattr(survey, "SAMPLES_READ", 50)
    monkeypatch.setattr(survey, "MIN_SHARDS_READ", 1)
    views.show(report := inspect(toy_build, workers=1))
    train = report.splits["train"]
    assert train.read <= 100
    assert train.objects == {"car": 200, "person": 50}
    assert not report.leakage[0].complete
    assert "~200" in capsys.readouterr().out
    assert inspect(toy_build, everything=True, workers=1).splits["train"].read == 250


def test_a_cut_shard_is_named(toy_copy):
    os.truncate(toy_copy / "train" / "train-000002.tar", 512)
    with pytest.raises(InputError, match=r"train-000002\.tar is cut short"):
        inspect(toy_copy)


def test_foreign_shards_with_the_fewest_members(tmp_path, capsys):
    files = {n: d for n, d in toy_files(rgb=True).items() if "json" not in n and "mask" not in n}
    for name in ("train.tar", "test.tar"):
        write_tar(tmp_path / name, files)
    views.show(report := inspect(tmp_path, html=tmp_path / "a.html", sheet=tmp_path / "a.png"))
    assert report.splits["train"].mask_percent.median == 6.25
    assert "not recorded" in capsys.readouterr().out
    assert (tmp_path / "a.html").read_text().count("<article") == 6


def test_a_long_instruction_leaves_the_key_on_the_sheet():
    wordy = replace(toy_sample(rgb=True), instruction="and so on " * 200)
    first, second = (contact_sheet([replace(wordy, key=key)], None) for key in "ab")
    assert not np.array_equal(first, second)


def test_mixed_sizes(tmp_path):
    run_build(Toy({"train": 6}, rgb=True, size=None), tmp_path / "build")
    report = inspect(tmp_path / "build", sheet=tmp_path / "a.png", html=tmp_path / "a.html")
    assert len(report.splits["train"].sizes) == 6
    assert "mixed sizes" in (tmp_path / "a.html").read_text()
    assert Image.open(tmp_path / "a.png").width > 3 * 512


@pytest.mark.parametrize("unit", [0, 99, 100, 249])
def test_one_sample_by_key(toy_build, tmp_path, unit):
    key = f"train_{unit:07}_000"
    foreign = shutil.copytree(toy_build / "train", tmp_path / "theirs")
    for shards in (toy_build, foreign):
        found = inspect(shards, key=key, sheet=tmp_path / "a.png", html=tmp_path / "a.html")
        assert found.instruction == toy_sample(unit=unit).instruction
    sheet, target = (
        np.asarray(Image.open(tmp_path / "a.png")),
        toy_sample(unit=unit, rgb=True).target,
    )
    assert (sheet == target[4, unit % 8]).all(2).sum() == 4 * 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": "train_9"}, "no sample train_9. Its keys look like train_0000000_000"),
        ({"split": "dev"}, "no dev split"),
        ({"html": "train-000000.tar"}, r"ends in \.html"),
        ({"show": 0}, "--show takes 1 to"),
    ],
)
def test_mistakes_get_a_message(toy_build, options, message):
    with pytest.raises(InputError, match=message):
        inspect(toy_build, **options)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    odd = toy_sample(instruction=HOSTILE, object=HOSTILE, scene=HOSTILE)
    folder = tmp_path_factory.mktemp("hostile")
    run_build(Toy({"train": 40}, twist=lambda _, unit: odd if unit == 0 else None), folder)
    return folder


def test_text_stays_text_in_the_terminal(hostile, capsys):
    views.show(inspect(hostile))
    views.show(inspect(hostile, key="train_0000000_000"))
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert "[bold]{{ 7*7 }}\\x1b[2J" in printed


def test_a_small_gallery_keeps_the_rare_class(hostile, tmp_path):
    inspect(hostile, html=tmp_path / "a.html", show=10)
    assert "train_0000000_000" in (tmp_path / "a.html").read_text()


def test_the_page_in_a_browser(hostile, tmp_path, visit):  # noqa: F811
    inspect(hostile, html=tmp_path / "a.html")
    page = visit((tmp_path / "a.html").as_uri())
    shown = page.locator("article:visible .instruction")
    assert shown.count() == 40
    page.select_option("[name=op]", "remove")
    assert shown.count() == 20
    page.select_option("[name=object]", "person")
    page.fill("[name=text]", "AT 35 person")
    assert "remove the person at 35" in shown.all_text_contents()
    assert shown.count() == 1
    assert page.inner_text("output") == "1 of 40 shown"

    source, target, _ = page.locator("article:visible img").all()
    source.click()
    assert source.get_attribute("src") == target.get_attribute("src")
    assert source.evaluate("async image => (await image.decode(), image.naturalWidth)") == 32

    page.select_option("[name=op]", "")
    page.fill("[name=text]", "")
    page.select_option("[name=object]", HOSTILE)
    assert shown.all_text_contents() == [HOSTILE]
    assert page.evaluate("window.ran") is None
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.images].every(image => image.src.startsWith('data:'))")


@pytest.mark.parametrize(("option", "name"), [("html", "a.html"), ("sheet", "a.png")])
def test_an_unwritable_output_gets_a_message(toy_build, option, name):
    with pytest.raises(InputError, match=f"cannot write .*{name}.*another place"):
        inspect(toy_build, **{option: toy_build / "manifest.json" / name})


def test_a_narrow_terminal_loses_no_column(toy_build, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "44")
    views.show(inspect(toy_build, workers=1))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["samples", "250", "10", "20"] in rows
