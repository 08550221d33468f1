"""The narrator's config and presets, and the rules by which it composes."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from shards.support.settings import Settings
from timmodel.config import EDITORS_ALONE, MINILM, RunConfig, RuntimeConfig, Share, TrainConfig
from timmodel.runs import RunInfo


class NarratorConfig(Settings):
    text_encoder: str = "google-bert/bert-base-uncased"
    """The text encoder is a BERT-family model, given as a name on Hugging Face or a folder."""
    text_layers: NonNegativeInt = 0
    """This many of the text encoder's layers are kept; 0 keeps all."""
    image_encoder: str = "facebook/dinov2-small"
    """Photos go through this frozen `eval` backbone. Without one, an image is its classes alone."""
    width: PositiveInt = 256
    """Narratives and images are embedded in a shared space of this width."""


class RetrievalConfig(Settings):
    batch: Annotated[int, Field(ge=2)] = 256
    epochs: PositiveFloat = 5
    share: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The dual encoder's stage takes this share of `steps` or `minutes`."""
    temperature: PositiveFloat = 0.1


class NarrateConfig(RunConfig):
    UNUSED = (*EDITORS_ALONE, "train.size", "train.pixels", "train.mirror")

    model: NarratorConfig = NarratorConfig()
    retrieval: RetrievalConfig = RetrievalConfig()
    train: TrainConfig = TrainConfig(
        epochs=4, optimiser="adam", rate=2e-3, text_rate=0.04, weight_decay=0.01
    )
    runtime: RuntimeConfig = RuntimeConfig(validations=1)


class NarrateRunInfo(RunInfo):
    task: Literal["narratives"] = "narratives"
    config: NarrateConfig


PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "tiny": {
        "model": {"text_encoder": MINILM, "text_layers": 3, "image_encoder": "", "width": 128},
        "retrieval": {"batch": 64, "share": 0.12},
        "train": {"minutes": 5, "batch": 32, "rate": 4e-3, "text_rate": 0.15},
    },
    "paper": {
        "model": {
            "text_encoder": "google-bert/bert-large-uncased",
            "image_encoder": "timm/inception_v3.tv_in1k",
            "width": 2048,
        },
        "retrieval": {"batch": 2048, "epochs": 30},
        "train": {
            "epochs": 10,
            "batch": 128,
            "rate": 1e-3,
            "text_rate": 0.01,
            "betas": (0.9, 0.999),
            "weight_decay": 0,
            "schedule": "constant",
        },
    },
}


class Rules(Settings):
    """These rules say how a scene is composed, and may change from one drawing to the next."""

    neighbours: PositiveInt = 5
    """Masks are looked for first in this many nearest images."""
    min_fit: Share = 0.55
    """While no mask fits its trace this well, the search goes on beyond the nearest images."""
    wider_search: PositiveInt = 20
    """At most this many images with the class are tried."""
    min_confidence: Share = 0.25
    """A phrase whose words are all tagged less surely than this is not drawn."""
    min_area_share: Share = 0.004
    """A mask under this share of its image has too little shape, and is only a last resort."""
    stray_share: Annotated[float, Field(ge=0, lt=1)] = 0.25
    """This share of a spoken phrase's points, the farthest, is dropped as the mouse in transit."""
    min_trace_share: Share = 0.08
    """A trace under this share of the diagonal points at a thing, and says nothing of its size."""
    min_cover_share: Share = 0.5
    """Stuff that covers less than this share of its trace is moved onto the trace."""
