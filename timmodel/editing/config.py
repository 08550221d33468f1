"""The editor's config, whose defaults are those of `fast`, and its presets."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, model_validator

from shards.support.settings import Settings
from timmodel.config import MINILM, Decay, RunConfig, resolve_preset
from timmodel.runs import RunInfo

Channels = Annotated[int, Field(ge=16, le=4096, multiple_of=16)]
Depth = Annotated[int, Field(ge=1, le=64)]


class ModelConfig(Settings):
    RENAMED = (("looks", "prototypes"),)

    method: Literal["tim-gan", "tirg-gan", "geneva", "ta-gan", "dm-gan", "autoencoder"] = "tim-gan"
    operator: Literal["routing", "sharing", "softmax", "concat", "add", "tirg"] = "routing"
    spatial_mask: bool = True
    text_adaptive: bool = True
    backbone: Literal["painter", "autoencoder"] = "painter"
    """`painter` draws over the source; `autoencoder`, the paper's, redraws the whole image."""
    channels: Channels = 256
    text_width: Channels = 256
    how_layers: Depth = 2
    how_blocks: Depth = 3
    context_layers: Annotated[int, Field(ge=0, le=64)] = 4
    """This many layers attend over map and words. With 0, `where` is the paper's convolutions."""
    painter_blocks: Depth = 2
    prototypes: Annotated[int, Field(ge=1, le=2**16)] = 512
    """A drawn object's appearance is chosen among this many prototypes."""
    text_encoder: str = MINILM
    """The text encoder is a BERT-family model, given as a name on Hugging Face or a folder."""
    text_layers: NonNegativeInt = 0
    """This many of the text encoder's layers are kept; 0 keeps all."""
    word_dropout: Decay = 0.1

    @model_validator(mode="after")
    def _baselines_redraw(self) -> Self:
        if self.method != "tim-gan" and self.backbone != "autoencoder":
            raise ValueError(f"{self.method} needs the paper's backbone: use --preset paper")
        return self


class LossConfig(Settings):
    """Each value is the weight of one loss term."""

    adversarial: NonNegativeFloat = 0
    image: NonNegativeFloat = 1
    feature: NonNegativeFloat = 0
    mask: NonNegativeFloat = 1
    diversity: NonNegativeFloat = 0.01
    placement: NonNegativeFloat = 1


class EditConfig(RunConfig):
    model: ModelConfig = ModelConfig()
    loss: LossConfig = LossConfig()

    @model_validator(mode="after")
    def _settings_suit_the_backbone(self) -> Self:
        redrawing = {
            "loss.adversarial": self.loss.adversarial,
            "loss.feature": self.loss.feature,
            "train.autoencoder_epochs": self.train.autoencoder_epochs,
        }
        if self.model.backbone == "painter" and any(redrawing.values()):
            named = ", ".join(key for key, value in redrawing.items() if value)
            raise ValueError(f"a painter has no use for {named}: use --preset paper")
        if self.model.method == "autoencoder" and not self.train.autoencoder_epochs:
            raise ValueError("an autoencoder needs train.autoencoder_epochs above 0")
        return self


class EditRunInfo(RunInfo):
    task: Literal["edits"] = "edits"
    config: EditConfig


PRESETS: dict[str, dict[str, Any]] = {
    "fast": {"train": {"minutes": 10}},
    "tiny": {
        "model": {
            "channels": 64,
            "text_width": 64,
            "how_layers": 1,
            "how_blocks": 2,
            "context_layers": 2,
            "painter_blocks": 1,
            "prototypes": 256,
            "text_layers": 1,
            "word_dropout": 0,
        },
        "train": {"minutes": 5, "batch": 32, "pixels": 128 * 64, "rate": 6e-3},
    },
    "paper": {
        "model": {
            "backbone": "autoencoder",
            "text_width": 512,
            "context_layers": 0,
            "text_encoder": "google-bert/bert-base-cased",
            "word_dropout": 0,
        },
        "loss": {"adversarial": 1, "image": 10, "feature": 10, "mask": 100, "diversity": 5},
        "train": {
            "epochs": 60,
            "autoencoder_epochs": 30,
            "batch": 16,
            "pixels": 192 * 144,
            "optimiser": "adam",
            "rate": 2e-4,
            "text_rate": 0.1,
            "betas": (0.5, 0.999),
            "weight_decay": 0,
            "schedule": "constant",
            "mirror": False,
            "absent_share": 0,
        },
    },
}


def preset_config(name: str, settings: Mapping[str, Any] | None = None) -> EditConfig:
    return resolve_preset(EditConfig, PRESETS, name, settings)
