"""A ready `webdataset` pipeline, for people's own trainers."""

import secrets
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from shards.locate import Shards, open_shards
from shards.order import epoch_order
from shards.reader import Split

if TYPE_CHECKING:
    import webdataset

ARRAYS = ("source", "target", "mask", "source_instances", "target_instances")


def webdataset_pipeline(
    shards: Shards, split: str = "train", shuffle: bool = False
) -> "webdataset.DataPipeline":
    """Yield dicts of `source`, `target`, `mask`, `instruction`, `meta` and `__key__`, ids kept.

    Samples, not shards, are dealt out to nodes and loader workers, so any number of either gets
    each sample once a pass. With `shuffle`, every pass mixes all shards in a new order.
    """
    import webdataset as wds

    data = open_shards(shards).split(split)
    data.check()
    return wds.DataPipeline(
        partial(range, len(data)),
        wds.split_by_node,
        wds.split_by_worker,
        *([partial(_shuffled, data)] if shuffle else []),
        partial(_samples, data),
    )


def _shuffled(data: Split, positions: Iterable[int]) -> Iterator[int]:
    """Shuffle with no seed, since a loader's workers start each pass afresh and count no epochs."""
    own = np.zeros(len(data), bool)
    for position in positions:
        own[position] = True
    for window in epoch_order(data.counts, secrets.randbits(64), 0, data.window):
        yield from window[own[window]].tolist()


def _samples(data: Split, positions: Iterable[int]) -> Iterator[dict[str, Any]]:
    for position in positions:
        sample = data[position]
        arrays = {name: getattr(sample, name) for name in ARRAYS}
        yield {name: x.copy() for name, x in arrays.items() if x is not None} | {
            "__key__": sample.key,
            "instruction": sample.instruction,
            "meta": sample.meta.model_dump(),
        }
