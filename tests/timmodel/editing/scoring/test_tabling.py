import json

import pytest

from shards.support.errors import InputError
from timmodel import run_table
from timmodel.editing.config import preset_config
from timmodel.editing.tables import jobs, tabling
from timmodel.editing.tables.grids import GRIDS, VARIANTS, Grid


def test_every_row_is_a_distinct_config():
    rows = {variant for grid in GRIDS.values() for variant in grid.rows}
    assert len({preset_config("paper", VARIANTS[row]) for row in rows}) == len(VARIANTS)


def test_tables_share_rows_and_resume(toy_build, small, tmp_path, monkeypatch):
    monkeypatch.setitem(GRIDS, "one", Grid("One", {"tim-gan": "Ours"}, costs=True))
    monkeypatch.setitem(GRIDS, "two", Grid("Two", {"tim-gan": "Ours", "no-mask": "No mask"}))
    options = {"steps": 2, "settings": small, "jobs": 2, "limit": 4}
    one = run_table("one", toy_build, tmp_path, **options)["one"]
    assert json.loads((tmp_path / "one.json").read_text()) == one
    assert one["datasets"][toy_build.name]["model"]["operator"]["params"] > 0
    assert "Multiply-adds" in (tmp_path / "one.md").read_text()

    def in_this_process(waiting, at_once):
        for job in waiting:
            jobs.carry_out(job)

    monkeypatch.setattr(tabling, "run_jobs", in_this_process)
    shared = [tmp_path / toy_build.name / f for f in ("tim-gan.json", "tim-gan/model.safetensors")]
    written = [path.stat().st_mtime_ns for path in shared]
    two = run_table("two", toy_build, tmp_path, **options)["two"]["datasets"][toy_build.name]
    assert [path.stat().st_mtime_ns for path in shared] == written
    assert list(two["models"]) == ["Ours", "No mask"]
    assert "--steps 2" in (tmp_path / "two.md").read_text()

    more = run_table("one", toy_build, tmp_path, **options | {"limit": 6})["one"]
    assert more["datasets"][toy_build.name]["model"]["samples"] == 6
    with pytest.raises(InputError, match=r"train\.steps was 2, now 3"):
        run_table("one", toy_build, tmp_path, **options | {"steps": 3})


def test_a_failed_job_is_named_with_its_cause(tmp_path, capsys):
    job = jobs.TableJob(shards="nowhere", folder=tmp_path, variant="add", training={}, scoring=None)
    with pytest.raises(InputError, match="/add failed"):
        jobs.run_jobs([job], 2)
    assert "no shards at nowhere" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("table9", {}, "choose from table1"),
        ("all", {"jobs": 0}, "--jobs"),
        ("all", {"limit": 0}, "--limit"),
        ("all", {"steps": 1, "minutes": 1}, "not both"),
        ("all", {"backbone": "none.pth"}, "does not exist"),
        ("all", {"split": "dev"}, "no dev split"),
        ("all", {"settings": {"model.operator": "add"}}, "what the tables vary"),
        ("all", {"settings": {"model.chanels": 16}}, "no such setting"),
    ],
)
def test_mistakes_are_found_before_any_training(toy_build, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        run_table(name, toy_build, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
