"""The settings that all models share. `--set section.key=value` changes any of a preset's."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
)

from shards.order import WINDOW_SHARDS
from shards.support.errors import InputError
from shards.support.settings import Settings, Size, flatten

Share = Annotated[float, Field(ge=0, le=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]
BatchSize = Annotated[int, Field(ge=1, le=2**16)]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
EDITORS_ALONE = (
    "train.absent_share",
    *(f"train.autoencoder_{name}" for name in ("epochs", "batch", "share")),
)


def _listed(value: object) -> object:
    return value.strip("[]() ").split(",") if isinstance(value, str) else value


class TrainConfig(Settings):
    steps: NonNegativeInt = 0
    minutes: NonNegativeFloat = 0
    epochs: PositiveFloat = 60
    """The length of a run is `steps`, or else `minutes`, or else `epochs`."""
    batch: BatchSize = 64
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
    autoencoder_batch: BatchSize = 8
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


class RunConfig(Settings):
    """What the configs of all models have."""

    UNUSED: ClassVar[tuple[str, ...]] = ()
    """The shared settings that this kind of model never reads."""

    preset: str
    train: TrainConfig = TrainConfig()
    runtime: RuntimeConfig = RuntimeConfig()


C = TypeVar("C", bound=RunConfig)


def resolve_preset(
    kind: type[C], presets: Mapping[str, Any], name: str, settings: Mapping[str, Any] | None
) -> C:
    """The defaults of `kind`, changed by one of its presets and then by the user's settings."""
    if name not in presets:
        raise InputError(f"there is no preset {name!r}; choose from {', '.join(presets)}")
    if settings and "preset" in settings:
        raise InputError("choose a preset with --preset, not --set")
    if unused := [key for key, _ in flatten(settings or {}) if key in kind.UNUSED]:
        raise InputError(f"--set: this model has no use for {unused[0]}. Leave it out.")
    return kind.checked({"preset": name}).updated(presets[name]).updated(settings or {}, "--set")
