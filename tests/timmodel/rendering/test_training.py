import os
import shutil
import signal

import numpy as np
import pytest
import torch
from transformers import ResNetConfig, ResNetModel

import timmodel
from shards.images.pixels import resize
from shards.locate import open_shards
from shards.support.errors import InputError
from tests.fixtures import QUICK_RENDERER
from timmodel.config import resolve_preset
from timmodel.rendering.blocks import SpectralConv
from timmodel.rendering.config import PRESETS, RenderConfig
from timmodel.rendering.losses import Rendering
from timmodel.rendering.network import PhotoGenerator
from timmodel.runs import load_tensors
from timmodel.training.step import Step


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backbone")
    config = ResNetConfig(
        embedding_size=8, hidden_sizes=[8] * 4, depths=[1] * 4, layer_type="basic"
    )
    ResNetModel(config).save_pretrained(folder)
    return str(folder)


def test_it_learns_more_than_the_mean_colour(renderer, street_photos):
    pairs = list(open_shards(street_photos, "photos").split("test"))
    real = np.float32([resize(pair.photo, (64, 32)) for pair in pairs])
    drawn = timmodel.Renderer(renderer).draw([pair.labels for pair in pairs])
    assert np.abs(drawn - real).mean() < 0.7 * np.abs(real.mean((0, 1, 2)) - real).mean()


@pytest.mark.parametrize(("preset", "block"), [("paper", "spade"), ("fast", "cc-fpse")])
def test_each_side_learns_from_its_own_losses_alone(backbone, preset, block):
    changes = {
        "model.block": block,
        "model.channels": 4,
        "loss.perceptual": 1,
        "loss.backbone": backbone,
    }
    config = resolve_preset(RenderConfig, PRESETS, preset, QUICK_RENDERER | changes)
    objective = Rendering(PhotoGenerator(config.model, 5), config)
    batch = {"labels": torch.randint(5, (2, 40, 72)), "photo": torch.randint(256, (2, 40, 72, 3))}
    losses = objective(*objective.prepare(batch))

    def reached(part):
        return {weight.grad is not None for weight in part.parameters()}

    losses.pop("critic").backward(retain_graph=True)
    assert (reached(objective.critics), reached(objective.generator)) == ({True}, {False})
    objective.zero_grad()
    sum(losses.values()).backward()
    assert (reached(objective.critics), reached(objective.generator)) == ({False}, {True})


def test_a_resumed_run_ends_as_an_unbroken_one(street_photos, backbone, tmp_path, monkeypatch):
    settings = QUICK_RENDERER | {"loss.perceptual": 1, "loss.backbone": backbone}

    def train(name):
        options = {"preset": "tiny", "steps": 5, "settings": settings}
        folder = timmodel.train_renderer(street_photos, tmp_path / name, **options).folder
        return load_tensors(folder / "model.safetensors")[0]

    whole, step = train("whole"), Step.__call__

    def interrupted(self, arrays, progress, number):
        step(self, arrays, progress, number)
        if number == 2:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(Step, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train("broken")
    torch.testing.assert_close(train("broken"), whole, rtol=0, atol=0)


def test_spectral_norm_tends_to_the_largest_singular_value():
    torch.manual_seed(0)
    conv = SpectralConv(6, 4, 1, bias=False)
    for _ in range(200):
        conv.iterate()
    matrix = conv(torch.eye(6)[..., None, None]).flatten(1)
    assert torch.linalg.matrix_norm(matrix, 2).item() == pytest.approx(1, abs=1e-3)


def test_each_trainer_refuses_the_other_ones_shards(street_photos, street_edits, tmp_path):
    with pytest.raises(InputError, match="for `timmodel train`"):
        timmodel.train_renderer(street_edits, tmp_path)
    with pytest.raises(InputError, match="for `timmodel train-renderer`"):
        timmodel.train(street_photos, tmp_path)


def test_a_damaged_val_shard_stops_the_run_before_it_starts(street_photos, tmp_path):
    shard = min(shutil.copytree(street_photos, tmp_path / "photos").glob("val/*.tar"))
    shard.write_bytes(shard.read_bytes()[:-1] + b"!")
    with pytest.raises(InputError, match=shard.name):
        timmodel.train_renderer(tmp_path / "photos", tmp_path / "run", steps=1)
    assert not (tmp_path / "run").exists()
