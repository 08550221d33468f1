import pytest

import timdata
import timmodel
from tests.fixtures import chromium, visit  # noqa: F401
from tests.narrated import recording, write_coco, write_lines


@pytest.fixture(scope="package")
def narratives(tmp_path_factory):
    folder = tmp_path_factory.mktemp("narratives")
    lines = write_lines(folder / "a.jsonl", map(recording, range(60)))
    coco = write_coco(folder / "coco", range(64))
    timdata.build_narratives(lines, folder / "build", coco=coco, size="64x64", workers=1)
    return folder / "build"


@pytest.fixture(scope="package")
def small(small_bert):
    rates = {"train.rate": 0.02, "train.text_rate": 0.5, "retrieval.share": 0.3}
    return rates | {"model.text_encoder": str(small_bert), "train.batch": 8, "retrieval.batch": 8}


@pytest.fixture(scope="package")
def narrator_run(narratives, small, tmp_path_factory):
    out = tmp_path_factory.mktemp("narrator")
    return timmodel.train_narrator(narratives, out, preset="tiny", steps=200, settings=small).folder


@pytest.fixture(scope="package")
def narrator(narrator_run):
    return timmodel.Narrator(narrator_run)


@pytest.fixture(scope="package")
def renderer_run(narratives):
    """Train a renderer of COCO-Stuff."""
    photos, out = narratives.with_name("photos"), narratives.with_name("renderer")
    timdata.build_photos(narratives.with_name("coco"), photos, size="32x32", workers=1)
    settings = {"loss.perceptual": 0, "runtime.validations": 0}
    return timmodel.train_renderer(photos, out, preset="tiny", steps=1, settings=settings).folder
