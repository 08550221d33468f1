"""The built wheel does the main job away from the checkout, so it holds every data file."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

MAIN_JOB = """
import sys, timdata, timmodel
assert timdata.__file__.startswith(sys.argv[1]) and timmodel.__file__.startswith(sys.argv[1])
streets = timdata.sample_data("streets", frames=12, workers=1)
timdata.build_cityscapes(streets, "edits", size="128x64", workers=1)
timdata.inspect("edits", html="edits.html")
timmodel.train("edits", "run", steps=2)
timmodel.evaluate("run", "edits", html="scores.html")
timmodel.edit("run", next(streets.rglob("*labelIds.png")), "remove the nearest car", "new.png")
"""


def test_the_wheel_runs_the_main_job_elsewhere(tmp_path):
    checkout, site = Path(__file__).parents[1], tmp_path / "site"
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory"]
    subprocess.run([*build, tmp_path], cwd=checkout, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run(
        [sys.executable, "-c", MAIN_JOB, site], cwd=tmp_path, env=environment, check=True
    )
    assert all(
        (tmp_path / name).stat().st_size for name in ("edits.html", "scores.html", "new.png")
    )
