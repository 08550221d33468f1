import pytest

import timdata
import timmodel
from tests.bert import save_small_bert

SMALL_PAPER = {
    "model.channels": 32,
    "model.text_width": 32,
    "train.batch": 4,
    "train.autoencoder_batch": 4,
}


@pytest.fixture(scope="session")
def street_edits(streets, tmp_path_factory):
    out = tmp_path_factory.mktemp("street-edits")
    timdata.build_cityscapes(streets, out, size="128x64", edits_per_frame=8, workers=1)
    return out


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    out = tmp_path_factory.mktemp("shapes")
    timdata.build_shapes(out, size="72x48", train_samples=60, test_samples=8, workers=1)
    return out


@pytest.fixture(scope="session")
def small_bert(tmp_path_factory):
    return save_small_bert(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="session")
def quick(small_bert):
    """Return settings under which a step of any preset takes a moment."""
    return SMALL_PAPER | {
        "model.text_encoder": str(small_bert),
        "train.size": "64x32",
        "runtime.validations": 1,
        "runtime.validation_samples": 8,
    }


@pytest.fixture(scope="session")
def run(street_edits, tmp_path_factory):
    """Train `tiny` with its real text encoder, just enough to change some pixels."""
    out = tmp_path_factory.mktemp("run")
    settings = {"train.batch": 16, "train.size": "64x32", "runtime.validations": 1}
    return timmodel.train(street_edits, out, preset="tiny", steps=120, settings=settings).folder
