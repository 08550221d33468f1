"""A ready `webdataset` pipeline, for people's own trainers."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from shards.labels import LabelSpace
from shards.locate import Shards, open_shards
from shards.reader import Split
from shards.storage import ShardFile

if TYPE_CHECKING:
    import webdataset


def webdataset_pipeline(
    shards: Shards, split: str = "train", shuffle: int = 0
) -> "webdataset.DataPipeline":
    """Dicts of `source`, `target`, `mask`, `instruction`, `meta` and `__key__`, label ids kept.

    `shuffle` is the size of the shuffle buffer; 0 keeps the stored order. Shards are dealt out
    to nodes and workers, as usual in webdataset.
    """
    import webdataset as wds

    data = open_shards(shards).split(split)
    data.check()
    return wds.DataPipeline(
        list(data.files).__iter__,
        wds.split_by_node,
        wds.split_by_worker,
        *([wds.shuffle(len(data.files))] if shuffle else []),
        partial(_samples, data.space),
        *([wds.shuffle(shuffle)] if shuffle else []),
    )


def _samples(space: LabelSpace | None, files: Iterable[ShardFile]) -> Iterator[dict[str, Any]]:
    for file in files:
        for sample in Split([file], space):
            yield {
                "__key__": sample.key,
                "source": sample.source.copy(),
                "target": sample.target.copy(),
                "mask": sample.mask.copy(),
                "instruction": sample.instruction,
                "meta": sample.meta.model_dump(),
            }
