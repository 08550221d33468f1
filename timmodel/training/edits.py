"""`timmodel train`: set up an editing network and its stages, and hand them to the loop."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from tokenizers import Tokenizer
from torch import nn

from shards.locate import Shards, open_shards
from shards.reader import ShardSet
from timmodel.config import Config
from timmodel.devices import pick_device
from timmodel.editor import Editor
from timmodel.nets.network import EditNetwork
from timmodel.presets import PRESETS
from timmodel.pretrained import describe_bert, described_bert, fetch_bert
from timmodel.runs import EditRunInfo, Run
from timmodel.training.edit_losses import Autoencoding, Painting, Redrawing
from timmodel.training.launch import Trained, chosen_config, launch
from timmodel.training.loader import Loader
from timmodel.training.loop import Job, Stage
from timmodel.training.triples import PrepareTriple, survey
from timmodel.training.validation import Validation


@dataclass(frozen=True)
class Setup:
    info: EditRunInfo
    network: EditNetwork
    stages: list[Stage]
    loader: Loader


def train(
    shards: Shards,
    out: Path | str | None = None,
    *,
    preset: str | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    started: float | None = None,
) -> Trained:
    """Train an editor into the folder `out`, or resume the run that is there.

    `preset` is `fast` on a GPU and `tiny` elsewhere. `settings` change its cells by dotted key.
    `minutes` counts from `started` (by `time.monotonic`; now by default), compilation included.
    """
    started = started or time.monotonic()
    config = chosen_config(Config, PRESETS, preset, steps, minutes, settings)
    device = pick_device(config.runtime.device)
    data = open_shards(shards)
    split = data.split("train")
    split.check()
    run = Run(
        out or Path("runs", f"{data.manifest.source if data.manifest else 'edits'}-{config.preset}")
    )

    # A checkpoint holds the text encoder's weights, so resuming needs no download.
    held = (
        not overwrite and run.state.exists() and run.info(EditRunInfo).config.model == config.model
    )
    bert, tokenizer = described_bert(run.text) if held else fetch_bert(config.model)
    setup = set_up(data, config, bert, tokenizer)
    info, network = setup.info, setup.network.to(device)
    width, height = info.data.size
    job = Job(
        title=f"{config.preset} on {len(split):,} samples at {width}x{height}, on {device}",
        model=network,
        stages=setup.stages,
        loader=setup.loader,
        validate=Validation(Editor.around(network, tokenizer, info), data, run),
    )
    return launch(
        run,
        info,
        job,
        config.train,
        config.runtime,
        overwrite=overwrite,
        started=started,
        on_start=lambda: describe_bert(bert, tokenizer, run.text),
    )


def set_up(data: ShardSet, config: Config, bert: nn.Module, tokenizer: Tokenizer) -> Setup:
    """A new network, with the stages and the loader that suit this data."""
    split, mirror = data.split("train"), config.train.mirror and data.mirrorable
    info = EditRunInfo(config=config, data=survey(split, config.train, tokenizer))
    torch.manual_seed(config.train.seed)
    network = EditNetwork(config.model, split.space, bert)
    stages = _stages(network, config, mirror, data.shift_fraction)
    prepare = PrepareTriple(info.data, tokenizer, mirror, unaligned=data.shift_fraction > 0)
    return Setup(info, network, stages, Loader(split, prepare, config.train.seed, config.runtime))


def _stages(
    network: EditNetwork, config: Config, mirror: bool, shift_fraction: float
) -> list[Stage]:
    options = config.train
    if config.model.backbone == "painter":
        painting = Painting(network, config, mirror, shift_fraction)
        return [Stage("editing", painting, options.batch, options.epochs)]
    first = options.autoencoder_share if options.autoencoder_epochs else 0
    if config.model.method == "autoencoder":
        first = 1
    autoencoding, redrawing = Autoencoding(network, config), Redrawing(network, config, mirror)
    stages = [
        Stage(
            "autoencoder",
            autoencoding,
            options.autoencoder_batch,
            options.autoencoder_epochs,
            first,
        ),
        Stage("editing", redrawing, options.batch, options.epochs, 1 - first),
    ]
    return [stage for stage in stages if stage.share]
