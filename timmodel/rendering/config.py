"""The renderer's config and presets. `train` and `runtime` are the editor's."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from shards.support.settings import Settings
from timmodel.config import EDITORS_ALONE, RunConfig, RuntimeConfig, TrainConfig
from timmodel.runs import RunInfo

Width = Annotated[int, Field(ge=1, le=4096)]
Counts = Annotated[
    tuple[Width, ...],
    Field(min_length=1),
    BeforeValidator(lambda value: value.split(",") if isinstance(value, str) else value),
]
"""A tuple of counts is also accepted as text, such as `4,2,1`."""


class GeneratorConfig(Settings):
    block: Literal["spade", "cc-fpse"] = "spade"
    channels: Width = 64
    """The last block has this many channels."""
    widths: Counts = (8, 8, 4, 2, 1)
    """Each block's output has this width, in multiples of `channels`."""
    strides: Counts = (32, 16, 8, 4, 2)
    """A cell of each block spans this many pixels. If the last is above 1, `Finish` follows."""
    hidden: Width = 64
    """A block reads the layout through a hidden layer of this width."""
    texture: bool = True
    """Add position and noise to the layout, from which a large flat region can draw its texture."""
    spectral: bool = False

    @model_validator(mode="after")
    def _coarse_to_fine(self) -> Self:
        if len(self.strides) != len(self.widths) or any(a % b for a, b in pairwise(self.strides)):
            raise ValueError("give one stride for each width, each a multiple of the next")
        if 8 % self.strides[-1]:
            raise ValueError("the last stride must be 1, 2, 4 or 8")
        return self


class CriticConfig(Settings):
    channels: Width = 64
    scales: int = Field(default=2, ge=1, le=3)
    """One PatchGAN sees the photo, and each further one sees it at half the size again."""
    instance_norm: bool = False
    projected: bool = True
    """Also judge the features of the perceptual loss, where there is one."""
    rate: NonNegativeFloat = 1
    """The critics learn at this multiple of `train.rate`."""


class RenderLossConfig(Settings):
    """Each number is the weight of one loss term."""

    adversarial: NonNegativeFloat = 1
    matching: NonNegativeFloat = 10
    """Feature matching compares the critic's features of the real photo and the rendered one."""
    pixel: NonNegativeFloat = 2
    perceptual: NonNegativeFloat = 10
    """This loss compares features of `backbone`. At 0 that is neither loaded nor downloaded."""
    backbone: str = "microsoft/resnet-18"
    """The backbone is a ResNet of `transformers`, given as a name on Hugging Face or a folder."""


class RenderConfig(RunConfig):
    UNUSED = (*EDITORS_ALONE, "train.text_rate")

    model: GeneratorConfig = GeneratorConfig()
    critic: CriticConfig = CriticConfig()
    loss: RenderLossConfig = RenderLossConfig()
    train: TrainConfig = TrainConfig(batch=16, rate=1e-3, betas=(0.5, 0.99))
    runtime: RuntimeConfig = RuntimeConfig(validation_samples=32)


class RenderRunInfo(RunInfo):
    task: Literal["photos"] = "photos"
    config: RenderConfig


PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"train": {"minutes": 10}},
    "tiny": {
        "model": {"channels": 32, "widths": (2, 2, 1, 1), "strides": (16, 8, 4, 2), "hidden": 32},
        "critic": {"channels": 16, "scales": 1},
        "train": {"minutes": 3, "batch": 4, "pixels": 128 * 64, "rate": 4e-3},
    },
    "paper": {
        "model": {
            "widths": (16, 16, 16, 8, 4, 2, 1),
            "strides": (64, 32, 16, 8, 4, 2, 1),
            "hidden": 128,
            "texture": False,
            "spectral": True,
        },
        "critic": {"instance_norm": True, "projected": False, "rate": 4},
        "loss": {"pixel": 0},
        "train": {
            "epochs": 200,
            "pixels": 512 * 256,
            "optimiser": "adam",
            "rate": 1e-4,
            "betas": (0, 0.9),
            "weight_decay": 0,
        },
    },
}
