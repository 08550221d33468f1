"""`timmodel narrate train`: set up the tagger and the dual encoder, and hand them to the loop."""

import zlib
from typing import Unpack

import numpy as np
import torch
from tokenizers import Tokenizer

from shards.images.sheets import captioned_grid
from shards.labels import UNLABELLED, coco_stuff
from shards.locate import Shards
from shards.reader import ShardSet, Split
from shards.sample import Record
from shards.support.errors import InputError
from shards.support.files import PathLike
from shards.tasks.narratives import Narrative, tagged_words
from timmodel.devices import pick_device
from timmodel.inference import Parts
from timmodel.narration.bank import Bank, class_shares
from timmodel.narration.config import PRESETS, NarrateConfig, NarrateRunInfo
from timmodel.narration.losses import Matching, Tagging
from timmodel.narration.narrator import Narrator
from timmodel.narration.network import NarrationNetwork, encode_words
from timmodel.runs import Run, TrainingData
from timmodel.text.pretrained import bert_files, text_encoder
from timmodel.text.tokens import PADDING, padded
from timmodel.training.launch import (
    GRID_ROWS,
    Trainable,
    Trained,
    TrainOptions,
    data_fingerprint,
    launch,
    validation_split,
)
from timmodel.training.loader import Arrays, Loader, ragged
from timmodel.training.loop import Job, Stage

USUAL_TOKENS = 112
"""Over 99% of COCO's narratives fit. A longer one widens its batch."""


def train_narrator(
    shards: Shards, out: PathLike | None = None, **options: Unpack[TrainOptions]
) -> Trained:
    """Train a narrator on a `narratives` build, or resume it. The options are those of `train`."""
    return launch(Trainable(NarrateRunInfo, PRESETS, _job, "narrator"), shards, out, **options)


def _job(data: ShardSet, config: NarrateConfig, resumed: Run | None) -> Job:
    model, options = config.model, config.train
    retrieval, runtime = config.retrieval, config.runtime
    split, (val, scored) = data.split("train"), validation_split(data)
    narrated, device = _shards_with_words(split, data.name), pick_device(runtime.device)
    bert, tokenizer = text_encoder(model.text_encoder, model.text_layers, resumed)
    if resumed:
        bank = Bank.load(resumed.folder)
    else:
        bank = Bank.collect(split, model.image_encoder, runtime.device)
    if not bank:
        raise InputError(f"no training image of {data.name} has masks. Build with a fuller --coco.")
    surveyed = TrainingData(
        fingerprint=data_fingerprint(data),
        label_space=data.label_space,
        size=split[0].size,
        tokens=USUAL_TOKENS,
    )
    torch.manual_seed(options.seed)
    network = NarrationNetwork(bert, model.width, bank.features.shape[1]).to(device)
    tagging = Tagging(network, options.text_rate)
    matching = Matching(network, retrieval.temperature)
    parts = Parts(network, surveyed, config, tokenizer, bank)
    return Job(
        title=f"the {config.preset} narrator, with the masks of {len(bank):,} images, on {device}",
        info=NarrateRunInfo(config=config, data=surveyed),
        model=network,
        stages=[
            Stage("tagging", tagging, options.batch, options.epochs, 1 - retrieval.share),
            Stage("retrieval", matching, retrieval.batch, retrieval.epochs, retrieval.share),
        ],
        loader=Loader(narrated, PrepareNarrative(tokenizer, bank), options.seed, runtime),
        validate=lambda: _validate(Narrator(parts), val, scored, runtime.validation_samples),
        files=bert_files(bert, tokenizer) | bank.files_to_keep(),
    )


def _shards_with_words(split: Split, name: str) -> Split:
    """Skip the shards without words: images that nobody narrated come last, and may fill most."""
    files = [
        file
        for shard, file in enumerate(split.files)
        if any(record.members.get("words.txt") for record in split.records(shard, ["words.txt"]))
    ]
    if not files:
        raise InputError(f"the train split of {name} has images, but no narratives")
    return Split(files, split.space, "narratives")


class PrepareNarrative:
    def __init__(self, tokenizer: Tokenizer, bank: Bank) -> None:
        self._tokenizer, self._images = tokenizer, bank.descriptors()
        self._rows = {scene: row for row, scene in enumerate(bank.scenes)}

    def __call__(self, record: Record) -> Arrays:
        """Decode a record. If its image is not in the bank, the tags' classes stand in for it."""
        (words, tags), scene = tagged_words(record), record.meta().scene
        encoding, firsts = encode_words(self._tokenizer, words)
        tokens = padded([encoding], USUAL_TOKENS)[0]
        by_token = np.full(len(tokens), PADDING, np.int16)
        by_token[firsts] = tags
        if scene in self._rows:
            image = self._images[self._rows[scene]]
        else:
            image = np.zeros_like(self._images[0])
            image[:UNLABELLED] = class_shares(tags)
        return {
            "tokens": ragged(tokens),
            "tags": ragged(by_token),
            "image": image,
            "scene": np.array(zlib.crc32(scene.encode())),
        }


def _validate(
    narrator: Narrator, split: Split, scored: bool, count: int
) -> tuple[dict[str, float], np.ndarray | None]:
    """Return the tag accuracy on `val`, and a grid of scenes."""
    narratives: list[Narrative] = [item for n in split.spaced(count) if (item := split[n]).words]
    if not narratives:
        return {}, None
    rows = [
        (" ".join(item.words), [coco_stuff().paint(narrator.follow(item.words, item.trace).labels)])
        for item in narratives[:GRID_ROWS]
    ]
    tags = np.concatenate(
        [reading.tags for reading in narrator.read([n.words for n in narratives])]
    )
    accuracy = np.mean(tags == np.concatenate([item.tags for item in narratives]))
    return {"tag_accuracy": float(accuracy)} if scored else {}, captioned_grid(rows, across=4)
