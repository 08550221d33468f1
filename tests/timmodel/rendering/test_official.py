"""Against weights in the release's layout, run by the paper's equations. No real file is used."""

from pathlib import PurePath

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from shards.support.errors import InputError
from timmodel import Renderer
from timmodel.rendering.network import layout_of
from timmodel.rendering.official import BLOCK_NAMES, load_official

WIDTHS = (32, 32, 32, 32, 16, 8, 4, 2)


def released_weights(channels):
    torch.manual_seed(0)
    weights = {}

    def conv(name, inputs, outputs, kernel=3, spectral=False):
        layer = torch.nn.Conv2d(inputs, outputs, kernel, bias=kernel > 1)
        if spectral:
            torch.nn.utils.spectral_norm(layer)(torch.zeros(1, inputs, 3, 3))
        weights.update(layer.state_dict(prefix=f"{name}."))

    conv("fc", channels, WIDTHS[0])
    conv("conv_img", WIDTHS[-1], 3)
    for block, wide, narrow in zip(BLOCK_NAMES, WIDTHS, WIDTHS[1:], strict=False):
        for part, inputs in [("0", wide), ("1", narrow), *[("s", wide)] * (wide != narrow)]:
            conv(f"{block}.conv_{part}", inputs, narrow, 1 if part == "s" else 3, spectral=True)
            norm = f"{block}.norm_{part}"
            conv(f"{norm}.mlp_shared.0", channels, 128)
            conv(f"{norm}.mlp_gamma", 128, inputs)
            conv(f"{norm}.mlp_beta", 128, inputs)
            weights[f"{norm}.param_free_norm.running_mean"] = torch.randn(inputs) / 4
            weights[f"{norm}.param_free_norm.running_var"] = torch.rand(inputs) + 0.5
    return weights


def by_the_paper(weights, layout, doublings):
    def conv(name, x):
        if (weight := weights.get(f"{name}.weight")) is None:
            weight, u, v = (weights[f"{name}.weight_{part}"] for part in ("orig", "u", "v"))
            weight = weight / u.dot(weight.flatten(1).mv(v))
        return F.conv2d(x, weight, weights.get(f"{name}.bias"), padding="same")

    def spade(name, x):
        shared = conv(f"{name}.mlp_shared.0", F.interpolate(layout, x.shape[2:])).relu()
        moments = (weights[f"{name}.param_free_norm.running_{m}"] for m in ("mean", "var"))
        scale, shift = (conv(f"{name}.mlp_{half}", shared) for half in ("gamma", "beta"))
        return F.batch_norm(x, *moments) * (1 + scale) + shift

    x = conv("fc", F.interpolate(layout, scale_factor=0.5**doublings))
    for block in BLOCK_NAMES:
        if block != "head_0" and (block != "G_middle_1" or doublings == 6):
            x = F.interpolate(x, scale_factor=2)
        y = x
        for part in "01":
            y = conv(f"{block}.conv_{part}", F.leaky_relu(spade(f"{block}.norm_{part}", y), 0.2))
        if y.shape != x.shape:
            x = conv(f"{block}.conv_s", spade(f"{block}.norm_s", x))
        x = x + y
    return conv("conv_img", F.leaky_relu(x, 0.2)).tanh()


@pytest.mark.parametrize(
    ("one_hot", "borders", "doublings", "name"),
    [(35, True, 6, "cityscapes"), (35, False, 6, "cityscapes"), (183, True, 5, "coco-stuff")],
)
def test_it_computes_what_the_release_does(tmp_path, one_hot, borders, doublings, name):
    weights = released_weights(one_hot + borders)
    torch.save(weights, tmp_path / "latest_net_G.pth")
    generator, space, _ = load_official(tmp_path / "latest_net_G.pth")
    labels = torch.randint(len(space), (1, 8, 16)).repeat_interleave(8, 1).repeat_interleave(8, 2)
    ours = layout_of(labels, len(space), None)
    theirs = torch.cat(
        [F.one_hot(labels, one_hot).movedim(-1, 1).float(), *[ours[:, -1:]] * borders], 1
    )
    assert space.name == name
    expected = by_the_paper(weights, theirs, doublings)
    torch.testing.assert_close(generator.eval()(ours), expected, atol=1e-4, rtol=0)


def test_a_checkpoint_stands_where_a_run_does(tmp_path):
    torch.save({f"module.{k}": v for k, v in released_weights(36).items()}, tmp_path / "G.pth")
    photo = Renderer(tmp_path / "G.pth").render(np.full((20, 40), 7, np.uint8))
    assert photo.shape == (20, 40, 3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: {"fc.weight": PurePath("an object")}, "more than weights"),
        (lambda: {"discriminator_0.model0.0.weight": torch.zeros(1)}, "no SPADE generator"),
        (lambda: released_weights(151), "151 channels"),
        (lambda: released_weights(36) | {"up_0.conv_0.bias": torch.zeros(1)}, "not laid out"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, make, message):
    torch.save(make(), tmp_path / "a.pth")
    with pytest.raises(InputError, match=message):
        Renderer(tmp_path / "a.pth")
