"""Inception's activations, held against those of two independent implementations.

`inception_activations.npz` holds what each gave in float32 for `pictures()`, under the weights of
`seeded` for its own parameter names and shapes: every eighth feature and every eighth logit.

- 1,000 classes: `Inception3(transform_input=True)` of torchvision 0.29.1, on the pictures scaled
  bilinearly and given ImageNet's normalisation.
- 1,008 classes: `InceptionV3` of pytorch-fid 0.3.0, which scales the pictures itself. It gives no
  logits, so they are its features times the last layer's weight, as the Inception Score has them.
"""

import math
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch

from timmodel.metrics.backbones import load_backbone
from timmodel.metrics.inception import Inception

EVERY = 8


def seeded(state):
    """Make weights of these names and shapes, under which a signal neither fades nor swells.

    NumPy's legacy generator is used since its stream is the same in every version.
    """
    weights = {}
    for name, like in state.items():
        if not like.is_floating_point():
            continue
        values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, like.shape)
        if like.ndim > 1:
            values *= math.sqrt(6 / like[0].numel())
        else:
            values = 0.2 * values + name.endswith(("bn.weight", "running_var"))
        weights[name] = torch.from_numpy(values).float()
    return weights


def pictures():
    """Make one picture to enlarge and one to reduce, with noise in blocks so that place matters."""
    random = np.random.RandomState(0)
    return [
        random.randint(0, 256, (6, 8, 3)).repeat(side, 0).repeat(side, 1).astype(np.uint8)
        for side in (5, 70)
    ]


@pytest.mark.parametrize("classes", [1000, 1008])
def test_activations_equal_those_of_a_reference(classes, tmp_path):
    with torch.device("meta"):
        shapes = Inception(classes).state_dict()
    torch.save(seeded(shapes), tmp_path / "weights.pth")
    found = load_backbone(tmp_path / "weights.pth", "cpu")(pictures())
    with np.load(Path(__file__).with_name("inception_activations.npz")) as recorded:
        for name, values in found._asdict().items():
            expected = recorded[f"{name} {classes}"]
            np.testing.assert_allclose(values[:, ::EVERY], expected, atol=1e-4 * expected.std())
