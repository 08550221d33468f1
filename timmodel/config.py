"""The one typed config. Presets are rows of it, and `--set section.key=value` changes any cell."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from shards.order import WINDOW_SHARDS
from shards.settings import Settings, Size

Share = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
Batch = Annotated[int, Field(ge=1, le=2**16)]
Channels = Annotated[int, Field(ge=16, le=4096, multiple_of=16)]
Depth = Annotated[int, Field(ge=1, le=64)]

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def _listed(value: object) -> object:
    return value.strip("[]() ").split(",") if isinstance(value, str) else value


class ModelConfig(Settings):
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
    """Attention layers over map and words. With none, `where` is the paper's convolutions."""
    painter_blocks: Depth = 2
    looks: Batch = 512
    """How many appearances a drawn piece chooses among."""
    text_encoder: str = MINILM
    """A BERT-family model: a name on Hugging Face, or a folder."""
    text_layers: NonNegativeInt = 0
    """How many of its layers to keep; 0 keeps all."""
    word_dropout: Decay = 0.1

    @model_validator(mode="after")
    def _baselines_redraw(self) -> Self:
        if self.method != "tim-gan" and self.backbone != "autoencoder":
            raise ValueError(f"{self.method} needs the paper's backbone: use --preset paper")
        return self


class LossConfig(Settings):
    """Weights."""

    adversarial: NonNegativeFloat = 0
    image: NonNegativeFloat = 1
    feature: NonNegativeFloat = 0
    mask: NonNegativeFloat = 1
    diversity: NonNegativeFloat = 0.01
    placement: NonNegativeFloat = 1


class TrainConfig(Settings):
    steps: NonNegativeInt = 0
    minutes: NonNegativeFloat = 0
    epochs: PositiveFloat = 60
    """The length of a run is `steps`, or else `minutes`, or else `epochs`."""
    batch: Batch = 64
    pixels: Annotated[int, Field(ge=1024)] = 256 * 128
    """Larger images are scaled down to about this area."""
    size: Size | None = None
    """An exact size, in place of `pixels`."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    optimiser: Literal["muon", "adam"] = "muon"
    rate: PositiveFloat = 2e-3
    text_rate: NonNegativeFloat = 0
    """The text encoder's share of `rate`; 0 freezes it."""
    betas: Annotated[tuple[Decay, Decay], BeforeValidator(_listed)] = (0.9, 0.99)
    weight_decay: NonNegativeFloat = 0.05
    schedule: Literal["anneal", "constant"] = "anneal"
    mirror: bool = True
    """Flip half the samples and swap their side words, where the manifest says that is safe."""
    absent_share: Share = 0.03
    """How many samples are made to name something that is not there, and so to change nothing."""
    autoencoder_epochs: NonNegativeFloat = 0
    autoencoder_batch: Batch = 8
    autoencoder_share: Annotated[float, Field(gt=0, lt=1)] = 0.25
    """The autoencoder stage's part of `steps` or `minutes`."""


class RuntimeConfig(Settings):
    """How a run is carried out. These may change when it is resumed."""

    device: str = "auto"
    precision: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    compile: bool | None = None
    """By default on a GPU alone, for runs long enough to repay it."""
    cuda_graph: bool = True
    workers: Annotated[int, Field(ge=0, le=1024)] = 0
    """Decoding processes; 0 chooses."""
    cache_share: Share = 0.25
    """The share of the machine's memory in which decoded samples are kept."""
    window: Annotated[int, Field(ge=0, le=WINDOW_SHARDS)] = 0
    """Shards shuffled together; 0 chooses by their size. It changes the order of samples."""
    checkpoint_minutes: NonNegativeFloat = 2
    validations: NonNegativeInt = 4
    validation_samples: PositiveInt = 256


EDITORS_ALONE = (
    "train.absent_share",
    *(f"train.autoencoder_{name}" for name in ("epochs", "batch", "share")),
)


class RunConfig(Settings):
    """What the configs of all models have."""

    UNUSED: ClassVar[tuple[str, ...]] = ()
    """The shared settings that this kind of model never reads."""

    preset: str
    train: TrainConfig = TrainConfig()
    runtime: RuntimeConfig = RuntimeConfig()


class Config(RunConfig):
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
