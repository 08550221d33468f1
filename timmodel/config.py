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
    """An exact working size takes the place of `pixels`."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    optimiser: Literal["muon", "adam"] = "muon"
    rate: PositiveFloat = 2e-3
    text_rate: NonNegativeFloat = 0
    """The text encoder learns at this multiple of `rate`; 0 freezes it."""
    betas: Annotated[tuple[Decay, Decay], BeforeValidator(_listed)] = (0.9, 0.99)
    weight_decay: NonNegativeFloat = 0.05
    schedule: Literal["anneal", "constant"] = "anneal"
    mirror: bool = True
    """Flip half the samples and swap their side words, where the manifest says that is safe."""
    absent_share: Share = 0.03
    """This share of samples become no-ops, whose instruction names something that is absent."""
    autoencoder_epochs: NonNegativeFloat = 0
    autoencoder_batch: BatchSize = 8
    autoencoder_share: Annotated[float, Field(gt=0, lt=1)] = 0.25
    """The autoencoder stage takes this share of `steps` or `minutes`."""


class RuntimeConfig(Settings):
    """These settings say how a run is carried out, and may change when it is resumed."""

    device: str = "auto"
    precision: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    compile: bool | None = None
    """By default the model is compiled only on a GPU, for runs long enough to repay it."""
    cuda_graph: bool = True
    workers: Annotated[int, Field(ge=0, le=1024)] = 0
    """This many processes decode samples; 0 chooses the number."""
    cache_share: Share = 0.25
    """Decoded samples are cached in up to this share of the machine's memory."""
    window: Annotated[int, Field(ge=0, le=WINDOW_SHARDS)] = 0
    """This many shards are shuffled together; 0 chooses by size. It changes the sample order."""
    checkpoint_minutes: NonNegativeFloat = 2
    validations: NonNegativeInt = 4
    validation_samples: PositiveInt = 256


class RunConfig(Settings):
    """Every model's config extends this one."""

    UNUSED: ClassVar[tuple[str, ...]] = ()
    """These shared settings are never read by this kind of model."""

    preset: str
    train: TrainConfig = TrainConfig()
    runtime: RuntimeConfig = RuntimeConfig()


C = TypeVar("C", bound=RunConfig)


def resolve_preset(
    kind: type[C], presets: Mapping[str, Any], name: str, settings: Mapping[str, Any] | None
) -> C:
    """Return the defaults of `kind`, changed by a preset and then by the user's settings."""
    if name not in presets:
        raise InputError(f"there is no preset {name!r}; choose from {', '.join(presets)}")
    if settings and "preset" in settings:
        raise InputError("choose a preset with --preset, not --set")
    if unused := [key for key, _ in flatten(settings or {}) if key in kind.UNUSED]:
        raise InputError(f"--set: this model has no use for {unused[0]}. Leave it out.")
    return kind.checked({"preset": name}).updated(presets[name]).updated(settings or {}, "--set")
