import pytest

import timmodel
from shards.images.pixels import encode_png
from shards.locate import open_shards
from timmodel.config import MINILM


@pytest.fixture(scope="session")
def small():
    """Return settings that shrink the `paper` preset to a second's training."""
    return {
        "model.channels": 16,
        "model.text_width": 16,
        "model.text_encoder": MINILM,
        "model.text_layers": 1,
        "train.size": "64x32",
        "train.batch": 2,
        "runtime.device": "cpu",
        "runtime.validations": 0,
        "runtime.validation_samples": 2,
    }


@pytest.fixture(scope="session")
def toy_run(toy_build, small, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "paper"
    return timmodel.train(toy_build, folder, preset="paper", steps=4, settings=small).folder


@pytest.fixture
def predict(tmp_path):
    """Write what `method` makes of each sample to a folder, as another method would."""

    def write(shards, method, name="other", split="test"):
        opened, folder = open_shards(shards), tmp_path / name
        folder.mkdir(parents=True)
        for sample in opened.split(split):
            image = method(sample)
            space = opened.label_space if image.ndim == 2 else None
            (folder / f"{sample.key}.png").write_bytes(encode_png(image, space))
        return folder

    return write
