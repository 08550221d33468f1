"""`timmodel train`: set up an editing network and its stages, and hand them to the loop."""

from collections import defaultdict
from statistics import fmean
from typing import Unpack

import numpy as np
import torch

from shards.images.pixels import picture, resize
from shards.images.sheets import captioned_grid
from shards.locate import Shards
from shards.reader import ShardSet
from shards.sample import Sample
from shards.support.files import PathLike
from timmodel.devices import pick_device
from timmodel.editing.batches import PrepareTriple, survey
from timmodel.editing.config import PRESETS, EditConfig, EditRunInfo
from timmodel.editing.editor import Editor
from timmodel.editing.network import EditNetwork
from timmodel.editing.painter.losses import PainterObjective
from timmodel.editing.paper.losses import Autoencoding, GanObjective
from timmodel.inference import Parts
from timmodel.metrics.pixels import change_iou, edit_accuracy
from timmodel.runs import Run
from timmodel.text.pretrained import bert_files, text_encoder
from timmodel.training.launch import (
    GRID_ROWS,
    Trainable,
    Trained,
    TrainOptions,
    grid_rows,
    launch,
    validation_split,
)
from timmodel.training.loader import Loader
from timmodel.training.loop import Job, Stage


def train(shards: Shards, out: PathLike | None = None, **options: Unpack[TrainOptions]) -> Trained:
    """Train an editor into the folder `out`, or resume the run that is there.

    `preset` is `fast` on a GPU and `tiny` elsewhere, and `settings` change it by dotted key. The
    length is `steps`, or `minutes` from `started` (by `time.monotonic`; now by default), which
    include compilation. `overwrite` replaces another run, once this one has finished.
    """
    return launch(Trainable(EditRunInfo, PRESETS, editing_job), shards, out, **options)


def editing_job(data: ShardSet, config: EditConfig, resumed: Run | None = None) -> Job:
    """Set up a new network, with the stages and the loader that suit this data."""
    split, mirror = data.split("train"), config.train.mirror and data.mirrorable
    bert, tokenizer = text_encoder(config.model.text_encoder, config.model.text_layers, resumed)
    surveyed = resumed.info(EditRunInfo).data if resumed else survey(data, config.train, tokenizer)
    info = EditRunInfo(config=config, data=surveyed)
    torch.manual_seed(config.train.seed)
    network = EditNetwork(config.model, split.space, bert)
    device = pick_device(config.runtime.device)
    stages = _stages(network, config, mirror, data.shift_fraction)
    prepare = PrepareTriple(info.data, tokenizer, mirror, unaligned=data.shift_fraction > 0)
    width, height = info.data.size
    return Job(
        title=f"{config.preset} on {len(split):,} samples at {width}x{height}, on {device}",
        info=info,
        model=network.to(device),
        stages=stages,
        loader=Loader(split, prepare, config.train.seed, config.runtime),
        validate=Validation(Editor(Parts(network, surveyed, config, tokenizer)), data),
        files=bert_files(bert, tokenizer),
    )


def _stages(
    network: EditNetwork, config: EditConfig, mirror: bool, shift_fraction: float
) -> list[Stage]:
    options = config.train
    if config.model.backbone == "painter":
        objective = PainterObjective(network, config, mirror, shift_fraction)
        return [Stage("editing", objective, options.batch, options.epochs)]
    first = options.autoencoder_share if options.autoencoder_epochs else 0
    if config.model.method == "autoencoder":
        first = 1
    autoencoding, editing = Autoencoding(network, config), GanObjective(network, config, mirror)
    batch, epochs = options.autoencoder_batch, options.autoencoder_epochs
    stages = [
        Stage("autoencoder", autoencoding, batch, epochs, first),
        Stage("editing", editing, options.batch, options.epochs, 1 - first),
    ]
    return [stage for stage in stages if stage.share]


class Validation:
    """Validation edits evenly spaced samples at the working size."""

    def __init__(self, editor: Editor, data: ShardSet) -> None:
        self._editor = editor
        split, self._scored = validation_split(data)
        count = editor.config.runtime.validation_samples if self._scored else GRID_ROWS
        self._samples = [self._scaled(split[position]) for position in split.spaced(count)]

    def __call__(self) -> tuple[dict[str, float], np.ndarray]:
        samples = self._samples
        edits = self._editor.predict([s.source for s in samples], [s.instruction for s in samples])
        scores = defaultdict(list)
        for sample, edit in zip(samples, edits, strict=True):
            triple = sample.source, edit.image, sample.target
            scores["change_iou"].append(iou := change_iou(*triple))
            scores["edit_accuracy"].append(edit_accuracy(*triple))
            if sample.meta.op:
                scores[f"change_iou/{sample.meta.op}"].append(iou)
        shown = grid_rows(list(zip(samples, edits, strict=True)))
        space = self._editor.label_space
        rows = [
            (s.instruction, [picture(image, space) for image in (s.source, edit.image, s.target)])
            for s, edit in shown
        ]
        means = {name: fmean(values) for name, values in sorted(scores.items()) if self._scored}
        return means, captioned_grid(rows, ["source", "model", "target"])

    def _scaled(self, sample: Sample) -> Sample:
        size = self._editor.size
        source, target = resize(sample.source, size), resize(sample.target, size)
        return Sample(source, sample.instruction, target, resize(sample.mask, size), sample.meta)
