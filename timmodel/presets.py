"""The presets, as changes to the defaults in `config.py`, which are those of `fast`."""

from collections.abc import Mapping
from typing import Any, TypeVar

from shards.errors import InputError
from shards.settings import flatten
from timmodel.config import Config, RunConfig

C = TypeVar("C", bound=RunConfig)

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
            "looks": 256,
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


def preset_config(name: str, settings: Mapping[str, Any] | None = None) -> Config:
    return resolve_preset(Config, PRESETS, name, settings)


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
