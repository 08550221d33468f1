"""`timmodel train`: set up an editing network and its stages, and hand them to the loop."""

from typing import Unpack

import torch

from shards.files import PathLike
from shards.locate import Shards
from shards.reader import ShardSet
from timmodel.config import Config
from timmodel.devices import pick_device
from timmodel.editor import Editor
from timmodel.nets.network import EditNetwork
from timmodel.presets import PRESETS
from timmodel.pretrained import bert_files, described_bert, fetch_bert
from timmodel.runs import EditRunInfo, Run
from timmodel.training.edit_losses import Autoencoding, Painting, Redrawing
from timmodel.training.launch import Trainable, Trained, TrainOptions, launch
from timmodel.training.loader import Loader
from timmodel.training.loop import Job, Stage
from timmodel.training.triples import PrepareTriple, survey
from timmodel.training.validation import Validation


def train(shards: Shards, out: PathLike | None = None, **options: Unpack[TrainOptions]) -> Trained:
    """Train an editor into the folder `out`, or resume the run that is there.

    `preset` is `fast` on a GPU and `tiny` elsewhere, and `settings` change it by dotted key. The
    length is `steps`, or `minutes` from `started` (by `time.monotonic`; now by default), which
    include compilation. `overwrite` replaces another run, once this one has finished.
    """
    return launch(Trainable(EditRunInfo, PRESETS, editing_job), shards, out, **options)


def editing_job(data: ShardSet, config: Config, resumed: Run | None = None) -> Job:
    """Set up a new network, with the stages and the loader that suit this data."""
    split, mirror = data.split("train"), config.train.mirror and data.mirrorable
    # A checkpoint holds the text encoder's weights, so resuming needs no download.
    bert, tokenizer = described_bert(resumed.text) if resumed else fetch_bert(config.model)
    if resumed:
        info = resumed.info(EditRunInfo).model_copy(update={"config": config})
    else:
        info = EditRunInfo(config=config, data=survey(data, config.train, tokenizer))
    torch.manual_seed(config.train.seed)
    network, device = (
        EditNetwork(config.model, split.space, bert),
        pick_device(config.runtime.device),
    )
    stages = _stages(network, config, mirror, data.shift_fraction)
    prepare = PrepareTriple(info.data, tokenizer, mirror, unaligned=data.shift_fraction > 0)
    width, height = info.data.size
    return Job(
        title=f"{config.preset} on {len(split):,} samples at {width}x{height}, on {device}",
        info=info,
        model=network.to(device),
        stages=stages,
        loader=Loader(split, prepare, config.train.seed, config.runtime),
        validate=Validation(Editor.around(network, tokenizer, info), data),
        files=bert_files(bert, tokenizer),
    )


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
