"""Read the generator of NVIDIA's SPADE release, `latest_net_G.pth`, into ours."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from shards.labels import LabelSpace, cityscapes, coco_stuff
from shards.support.errors import InputError
from timmodel.rendering.config import PRESETS, GeneratorConfig
from timmodel.rendering.network import PhotoGenerator

BLOCK_NAMES = ("head_0", "G_middle_0", "G_middle_1", "up_0", "up_1", "up_2", "up_3")
PART_NAMES = {"first": "0", "second": "1", "skip": "s"}

Weights = dict[str, Tensor]


class Release(NamedTuple):
    space: Callable[[], LabelSpace]
    size: tuple[int, int]
    strides: tuple[int, ...]


RELEASES = {
    35: Release(cityscapes, (512, 256), (64, 32, 16, 8, 4, 2, 1)),
    183: Release(coco_stuff, (256, 256), (32, 16, 16, 8, 4, 2, 1)),
}
"""Releases are known by their one-hot channels. One more holds instance borders, if enabled."""


def load_official(file: Path) -> tuple[PhotoGenerator, LabelSpace, tuple[int, int]]:
    """Return the generator, its label space and its size. Nothing but tensors is unpickled."""
    try:
        saved = torch.load(file, "cpu", weights_only=True)
        theirs = {name.removeprefix("module."): value.float() for name, value in saved.items()}
    except Exception:  # a wrong file fails in as many ways as there are formats
        raise InputError(
            f"{file} is damaged, or holds more than weights. Name a renderer's run folder, or "
            "SPADE's latest_net_G.pth."
        ) from None
    if "conv_img.weight" not in theirs or "fc.weight" not in theirs:
        raise InputError(f"{file} holds no SPADE generator. Its name should end in net_G.pth.")
    if theirs["fc.weight"].ndim != 4 or "up_4.conv_0.bias" in theirs:
        raise InputError(
            f"{file} was trained with a style encoder or an eighth block; we read neither"
        )
    channels = theirs["fc.weight"].shape[1]
    if not (one_hot := next((n for n in RELEASES if channels in (n, n + 1)), None)):
        raise InputError(
            f"{file} takes {channels} channels. We read Cityscapes (36) and COCO-Stuff (184)."
        )
    release = RELEASES[one_hot]
    space = release.space()

    def reading_our_layout(weight: Tensor) -> Tensor:
        borders = F.pad(weight, (0, 0, 0, 0, 0, 1))[:, one_hot : one_hot + 1]
        return torch.cat([weight[:, : len(space)], borders], 1)

    try:
        sizes = {"channels": theirs["conv_img.weight"].shape[1], "strides": release.strides}
        config = GeneratorConfig(**PRESETS["paper"]["model"] | sizes | {"spectral": False})
        generator = PhotoGenerator(config, len(space))
        generator.load_state_dict(_renamed(theirs, reading_our_layout))
    except (KeyError, RuntimeError) as error:
        fault = " ".join(str(error).split())[:200]
        raise InputError(f"{file} is not laid out as SPADE's release is: {fault}") from None
    return generator, space, release.size


def _renamed(theirs: Weights, reading_our_layout: Callable[[Tensor], Tensor]) -> Weights:
    ours = _convolution(theirs, "fc", "stem") | _convolution(theirs, "conv_img", "head")
    for number, block in enumerate(BLOCK_NAMES):
        for part, suffix in PART_NAMES.items():
            norm, own = f"{block}.norm_{suffix}", f"blocks.{number}.{part}"
            if f"{norm}.mlp_gamma.bias" not in theirs:
                continue
            ours |= _convolution(theirs, f"{block}.conv_{suffix}", f"{own}.conv")
            ours |= _convolution(theirs, f"{norm}.mlp_shared.0", f"{own}.steer.0")
            for name in "weight", "bias":
                halves = [theirs[f"{norm}.mlp_{half}.{name}"] for half in ("gamma", "beta")]
                ours[f"{own}.steer.2.{name}"] = torch.cat(halves)
            for name in "running_mean", "running_var":
                ours[f"{own}.norm.{name}"] = theirs[f"{norm}.param_free_norm.{name}"]
    readers = [name for name in ours if name.endswith(("stem.weight", "steer.0.weight"))]
    return ours | {name: reading_our_layout(ours[name]) for name in readers}


def _convolution(theirs: Weights, name: str, own: str) -> Weights:
    """Rename a convolution's weights, with any spectral norm folded in."""
    if (weight := theirs.get(f"{name}.weight_orig")) is None:
        weight = theirs[f"{name}.weight"]
    else:
        sigma = theirs[f"{name}.weight_u"] @ weight.flatten(1) @ theirs[f"{name}.weight_v"]
        weight = weight / sigma
    bias = {f"{own}.bias": theirs[f"{name}.bias"]} if f"{name}.bias" in theirs else {}
    return {f"{own}.weight": weight} | bias
