"""`timdata inspect`: `survey` counts, `tables` words it, and `gallery` and `views` show it."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from shards.images.pixels import encode_png
from shards.locate import Shards, open_shards
from shards.reader import ShardSet, Split
from shards.sample import Record, Sample
from shards.support.errors import InputError
from shards.support.files import PathLike, write_atomically
from shards.support.outputs import PAGE_SUFFIXES, output_file
from shards.support.pools import parallel_map
from shards.tasks import Item
from timdata.inspect import gallery
from timdata.inspect.report import SampleReport, ShardsReport
from timdata.inspect.survey import Measured, mask_percent, survey_shards

GALLERY_SAMPLES = 240
SHEET_SAMPLES = 12
MAX_GALLERY_SAMPLES = 1000
MAX_SHEET_SAMPLES = 200


def inspect(
    shards: Shards,
    *,
    key: str | None = None,
    split: str | None = None,
    html: PathLike | None = None,
    sheet: PathLike | None = None,
    show: int | None = None,
    everything: bool = False,
    seed: int = 0,
    workers: int | None = None,
) -> ShardsReport | SampleReport:
    """Count what `shards` hold, or with `key` describe one sample.

    `html` gets a page and `sheet` a PNG, of `show` samples that `seed` picks. Of a split with
    more than 50,000 samples about that many are read, unless `everything` is set.
    """
    html = output_file(html, PAGE_SUFFIXES) if html else None
    sheet = output_file(sheet, [".png"]) if sheet else None
    most = MAX_SHEET_SAMPLES if sheet else MAX_GALLERY_SAMPLES
    if show is not None and not 1 <= show <= most:
        raise InputError(f"--show takes 1 to {most:,} samples, not {show:,}")
    data = open_shards(shards, task=None)
    if split:
        data = replace(data, splits={split: data.split(split)})
    space = data.label_space
    report: ShardsReport | SampleReport
    samples: Iterable[Item]
    if key is None:
        report, pool = survey_shards(data, everything, seed, workers)
        chosen = gallery.with_every_kind(pool, show or GALLERY_SAMPLES, seed) if html else []
        cards = list(parallel_map(partial(_card, data), chosen, workers, chunk=32))
        on_sheet = gallery.at_random(pool, show or SHEET_SAMPLES, seed)
        samples = map(partial(_thumbnail, data), on_sheet)
    else:
        name, record = _find(data, key)
        sample = data.splits[name].item.read(record)
        report = _describe(sample, name, record)
        cards, samples = [gallery.card(sample, name, space)] if html else [], [sample]
    if html:
        from timdata.inspect.views import page

        text = page(key or data.name, cards, report if isinstance(report, ShardsReport) else None)
        write_atomically(html, text.encode(errors="replace"))
    if sheet:
        write_atomically(sheet, encode_png(gallery.contact_sheet(samples, space)))
    return report


def _thumbnail(data: ShardSet, chosen: Measured) -> Item:
    return gallery.shrunk(data.splits[chosen.split][chosen.position])


def _card(data: ShardSet, chosen: Measured) -> gallery.Card:
    return gallery.card(_thumbnail(data, chosen), chosen.split, data.label_space)


def _find(data: ShardSet, key: str) -> tuple[str, Record]:
    for name, shard in _likely_shards(data, key):
        if record := data.splits[name].find(key, shard):
            return name, record
    example = next(iter(data.splits.values())).record(0).key
    raise InputError(f"{data.name} has no sample {key}. Its keys look like {example}.")


def _likely_shards(data: ShardSet, key: str) -> Iterator[tuple[str, int]]:
    """Yield the shards that may hold a key: one by bisection in a build, and otherwise all."""
    for name, split in data.splits.items():
        if not data.whole(name):
            yield from ((name, shard) for shard in range(len(split.files)))
        elif key.startswith(f"{name}_"):
            after = bisect_right(range(len(split.files)), key, key=partial(_first_key, split))
            yield name, max(0, after - 1)


def _first_key(split: Split, shard: int) -> str:
    return next(split.records(shard, only=())).key


def _describe(sample: Item, split: str, record: Record) -> SampleReport:
    return SampleReport(
        key=sample.key,
        split=split,
        shard=record.shard,
        instruction=sample.shown(record.space)[0],
        size=sample.size,
        mask_percent=round(mask_percent(sample.mask), 3) if isinstance(sample, Sample) else None,
        meta=sample.meta.model_dump(),
    )
