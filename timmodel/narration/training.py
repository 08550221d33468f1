"""`timmodel narrate train`: set up the tagger and the dual encoder, and hand them to the loop."""

import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer

from shards.coco import UNLABELLED, coco_stuff
from shards.errors import InputError
from shards.locate import Shards, open_shards
from shards.narratives import Narrative, tagged_words
from shards.pictures import captioned_grid
from shards.reader import Split
from shards.sample import Record
from timmodel.config import ModelConfig
from timmodel.devices import pick_device
from timmodel.narration.bank import Bank, class_shares
from timmodel.narration.config import PRESETS, NarrateConfig, NarrateRunInfo
from timmodel.narration.losses import Matching, Tagging
from timmodel.narration.narrator import Narrator
from timmodel.narration.network import NarrationNetwork, encode_words
from timmodel.pretrained import describe_bert, described_bert, fetch_bert
from timmodel.runs import Data, Run
from timmodel.tokens import padded
from timmodel.training.launch import Trained, chosen_config, launch
from timmodel.training.loader import Arrays, Loader
from timmodel.training.loop import Job, Stage
from timmodel.training.triples import data_fingerprint
from timmodel.training.validation import GRID_ROWS, watched_split

TRAINING_TOKENS = 112
"""Over 99% of COCO's narratives fit."""


def train_narrator(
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
    """Train a narrator on a `narratives` build, or resume it. The options are those of `train`."""
    started = started or time.monotonic()
    config = chosen_config(NarrateConfig, PRESETS, preset, steps, minutes, settings)
    model, options, retrieval = config.model, config.train, config.retrieval
    device, data = pick_device(config.runtime.device), open_shards(shards, "narratives")
    split, run = data.split("train"), Run(out or Path("runs", f"narrator-{config.preset}"))
    split.check()
    watched, scored = watched_split(data)
    learnt = Data(
        fingerprint=data_fingerprint(split),
        label_space=data.label_space,
        size=split[0].size,
        tokens=TRAINING_TOKENS,
    )
    info = NarrateRunInfo(config=config, data=learnt)
    narrated = _shards_with_words(split, data.name)
    if run.state.exists() and run.resumes(info, overwrite):
        (bert, tokenizer), bank = described_bert(run.text), Bank.load(run.folder)
    else:
        text = ModelConfig(text_encoder=model.text_encoder, text_layers=model.text_layers)
        bert, tokenizer = fetch_bert(text)
        bank = Bank.collect(split, model.image_encoder, config.runtime.device)
    if not bank:
        raise InputError(f"no training image of {data.name} has masks. Build with a fuller --coco.")

    torch.manual_seed(options.seed)
    network = NarrationNetwork(bert, model.width, bank.features.shape[1]).to(device)
    tagging, matching = (
        Tagging(network, options.text_rate),
        Matching(network, retrieval.temperature),
    )
    job = Job(
        title=f"the {config.preset} narrator, with the masks of {len(bank):,} images, on {device}",
        model=network,
        stages=[
            Stage("tagging", tagging, options.batch, options.epochs, 1 - retrieval.share),
            Stage("retrieval", matching, retrieval.batch, retrieval.epochs, retrieval.share),
        ],
        loader=Loader(narrated, PrepareNarrative(tokenizer, bank), options.seed, config.runtime),
        validate=lambda step: _validate(
            Narrator.around(network, tokenizer, bank),
            watched,
            scored,
            config.runtime.validation_samples,
            run,
            step,
        ),
    )

    def furnish() -> None:
        describe_bert(bert, tokenizer, run.text)
        bank.save(run.folder)

    return launch(
        run,
        info,
        job,
        options,
        config.runtime,
        overwrite=overwrite,
        started=started,
        on_start=furnish,
    )


def _shards_with_words(split: Split, name: str) -> Split:
    """Images that nobody narrated come last in a build, and may fill most of its shards."""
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
        """Where the image is not at hand, the classes of the tags stand in for it."""
        (words, tags), scene = tagged_words(record), record.meta().scene
        encoding, firsts = encode_words(self._tokenizer, words)
        by_token, kept = (
            np.full(TRAINING_TOKENS, UNLABELLED, np.uint8),
            firsts < TRAINING_TOKENS - 1,
        )
        by_token[firsts[kept]] = tags[kept]
        if scene in self._rows:
            image = self._images[self._rows[scene]]
        else:
            image = np.zeros_like(self._images[0])
            image[:UNLABELLED] = class_shares(tags)
        return {
            "tokens": padded([encoding], TRAINING_TOKENS)[0],
            "tags": by_token,
            "image": image,
            "scene": np.array(zlib.crc32(scene.encode())),
        }


def _validate(
    narrator: Narrator, split: Split, scored: bool, count: int, run: Run, step: int
) -> dict[str, float]:
    """Tag accuracy on `val`, and a grid of scenes."""
    told: list[Narrative] = [item for n in split.spaced(count) if (item := split[n]).words]
    if not told:
        return {}
    rows = [
        (" ".join(item.words), [coco_stuff().paint(narrator.follow(item.words, item.trace).labels)])
        for item in told[:GRID_ROWS]
    ]
    run.save_grid(step, captioned_grid(rows, across=4))
    tags = np.concatenate([reading.tags for reading in narrator.read([n.words for n in told])])
    accuracy = np.mean(tags == np.concatenate([item.tags for item in told]))
    return {"tag_accuracy": float(accuracy)} if scored else {}
