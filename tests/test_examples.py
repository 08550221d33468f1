"""The examples run, and they and the manual use the public interface alone."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import timdata

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = sorted(ROOT.glob("examples/*.py"))
PRIVATE_IMPORT = re.compile(
    r"^\s*(?:from|import) (?:shards\b|builders\b|timdata\.|timmodel\.).*", re.MULTILINE
)


def test_the_example_builder_writes_sound_shards(tmp_path):
    out = tmp_path / "squares"
    subprocess.run([sys.executable, ROOT / "examples/own_builder.py", out], check=True)

    timdata.verify(out)
    data = timdata.open_shards(out)
    sizes = {name: len(split) for name, split in data.splits.items()}
    assert sizes == {"train": 380, "val": 20, "test": 80}
    assert data.manifest.rejections == {"already that colour": 240}
    for sample in data.split("val"):
        left, top, right, bottom = sample.meta.target_box
        channel = ["red", "green", "blue"].index(sample.instruction.split()[-1])
        assert (sample.target[top:bottom, left:right].argmax(-1) == channel).all()
        assert sample.mask[(sample.source != sample.target).any(-1)].all()


@pytest.mark.parametrize("file", PAGES + EXAMPLES, ids=lambda file: file.name)
def test_only_public_names_are_imported(file):
    assert not PRIVATE_IMPORT.findall(file.read_text(encoding="utf-8"))


def test_the_street_example_draws_its_picture(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples/edit_street.py", tmp_path], check=True)
    assert Image.open(tmp_path / "streets.png").width > 4 * 512
