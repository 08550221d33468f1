"""The trainer's loader beside stock `webdataset` with its decoder, on the same shards and cores."""

from collections import deque
from itertools import islice
from typing import Any

from benchmarks.timing import stopwatch
from shards.locate import open_shards
from shards.support.pools import core_count
from timmodel.editing.config import preset_config
from timmodel.editing.training import editing_job

BATCH = 64


def measure_loader(shards: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Return the samples a second over one epoch. Only ours also shuffles, scales and tokenises."""
    import webdataset
    from torch.utils.data import DataLoader

    data, workers = open_shards(shards), core_count()
    config = preset_config("fast", {"runtime.workers": workers} | settings)
    loader = editing_job(data, config).loader
    split, ours = loader.split, loader.batches(BATCH)
    stock = (
        webdataset.WebDataset([file.location for file in split.files], shardshuffle=False)
        .decode("rgb8")
        .to_tuple("source.png", "target.png", "instruction.txt")
        .batched(BATCH)
    )
    steps = -(-len(split) // BATCH)
    passes = {
        "stock_webdataset": DataLoader(stock, batch_size=None, num_workers=workers),
        "first_pass": islice(ours, steps),
        "later_passes": islice(ours, steps),
    }
    rates = {}
    for name, batches in passes.items():
        with stopwatch() as elapsed:
            deque(batches, 0)
        rates[name] = len(split) / elapsed.seconds
    return {"samples": len(split), **rates}
