"""A report as sentences and tables, which the terminal and the page both show."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from shards.support.tables import Table
from timdata.inspect.report import Distribution, Overlap, ShardsReport, SplitReport, Wording

MAX_ROWS = 15
UNNAMED = "(none)"

T = TypeVar("T")


def headlines(report: ShardsReport) -> Iterator[str]:
    splits = report.splits.values()
    sizes = {size for split in splits for size in split.sizes}
    kind = f"{report.label_space} label maps" if report.label_space else "RGB images"
    kind += "" if report.task == "edits" else f" with {report.task}"
    origin = f"built from {report.source}" if report.source else "with no single manifest"
    size = min(sizes) if len(sizes) == 1 else "mixed sizes"
    yield f"{sum(split.samples for split in splits):,} samples: {kind}, {size}, {origin}"
    if (test := report.splits.get("test")) and test.fingerprint:
        benchmark = report.benchmark or "no named benchmark"
        yield f"Test split: {benchmark}, fingerprint {test.fingerprint}"
    for name, split in report.splits.items():
        if split.read < split.samples:
            yield (
                f"Sampled {split.read:,} of the {split.samples:,} in {name}: counts marked ~ are "
                "scaled up, and scenes, wording and leakage cover the sample. --all reads the rest."
            )
    for overlap in report.leakage:
        if count := overlap.pictures:
            pictures = f"{count:,} picture{'s' * (count > 1)}"
            yield "Leakage: {} and {} share {}".format(*overlap.splits, pictures)
        if overlap.examples:
            yield "Leakage: {} and {} share {}".format(*overlap.splits, ", ".join(overlap.examples))
    yield from (f"Note: {note}" for note in report.notes)


def tables(report: ShardsReport) -> Iterator[Table]:
    yield _by_split(
        "Split",
        report.splits,
        {
            "samples": lambda s: f"{s.samples:,}",
            "shards": lambda s: f"{s.shards:,}",
            "scenes": lambda s: f"{s.scenes:,}{'+' * (s.read < s.samples)}" if s.scenes else "-",
        },
    )
    sampled = {name for name, split in report.splits.items() if split.read < split.samples}
    for title, counted in (("Operation", "ops"), ("Class", "objects"), ("Origin", "origins")):
        counts = {name: getattr(split, counted) for name, split in report.splits.items()}
        if any(key for column in counts.values() for key in column):
            exact = {name for name, s in report.splits.items() if s.whole and counted == "ops"}
            yield _counts(title, counts, sampled - exact)
    if len({size for split in report.splits.values() for size in split.sizes}) > 1:
        yield _counts("Size, of those measured", {n: s.sizes for n, s in report.splits.items()})
    shown = {name: split.classes_shown for name, split in report.splits.items()}
    if any(shown.values()):
        yield _counts("Class, in those measured", shown)
    if any(split.mask_percent for split in report.splits.values()):
        yield _mask_areas(report.splits)
    if wordings := {name: split.wording for name, split in report.splits.items() if split.wording}:
        yield from _wordings(wordings, max(wordings, key=lambda n: report.splits[n].samples))
    if report.rejections:
        yield _counts("Rejected", {"count": report.rejections})
    if report.leakage:
        rows = [[" and ".join(overlap.splits), *_shared(overlap)] for overlap in report.leakage]
        yield Table(["Shared between splits", "pictures", "scenes", "pasted objects"], rows)


def _by_split(title: str, splits: Mapping[str, T], rows: Mapping[str, Callable[[T], str]]) -> Table:
    cells = [[name, *map(cell, splits.values())] for name, cell in rows.items()]
    return Table([title, *splits], cells)


def _mask_areas(splits: Mapping[str, SplitReport]) -> Table:
    ops = sorted({op for s in splits.values() for op in s.median_mask_percent_by_op if op})
    return _by_split(
        "Mask area, %",
        splits,
        {
            "median": lambda s: f"{s.mask_percent.median:.2f}" if s.mask_percent else "-",
            "5% to 95%": lambda s: _range(s.mask_percent, ".2f") if s.mask_percent else "-",
            **{f"median of {op}": _median_area(op) for op in ops[:MAX_ROWS]},
            "empty masks": lambda s: f"{s.empty_masks:,} of {s.measured:,}",
        },
    )


def _wordings(splits: Mapping[str, Wording], largest: str) -> Iterator[Table]:
    yield _by_split(
        "Wording",
        splits,
        {
            "distinct instructions": lambda wording: f"{wording.distinct:,}",
            "vocabulary": lambda wording: f"{wording.vocabulary:,}",
            "mean words": lambda wording: f"{wording.words.mean:.1f}",
            "5% to 95%": lambda wording: _range(wording.words, ".0f"),
        },
    )
    commonest = dict(list(splits[largest].commonest_instructions.items())[:5])
    yield _counts("Commonest instructions", {largest: commonest})


def _counts(
    title: str, columns: Mapping[str, Mapping[str, int]], scaled: set[str] | None = None
) -> Table:
    totals = sum(map(Counter, columns.values()), Counter())
    keys = [key for key, _ in totals.most_common()]
    groups = [(key or UNNAMED, [key]) for key in keys[:MAX_ROWS]]
    if rest := keys[MAX_ROWS:]:
        groups.append((f"{len(rest):,} others", rest))
    marks = ["~" * (name in (scaled or ())) for name in columns]
    sums = [sum(column.values()) or 1 for column in columns.values()]
    rows, shares = [], []
    for label, group in groups:
        counts = [sum(column.get(key, 0) for key in group) for column in columns.values()]
        rows.append([label, *(f"{mark}{n:,}" for mark, n in zip(marks, counts, strict=True))])
        shares.append([count / total for count, total in zip(counts, sums, strict=True)])
    return Table([title, *columns], rows, shares=shares)


def _range(spread: Distribution, style: str) -> str:
    return f"{spread.p5:{style}} to {spread.p95:{style}}"


def _median_area(op: str) -> Callable[[SplitReport], str]:
    def cell(split: SplitReport) -> str:
        area = split.median_mask_percent_by_op.get(op)
        return "-" if area is None else f"{area:.2f}"

    return cell


def _shared(overlap: Overlap) -> list[str]:
    scope = "" if overlap.complete else " in the sample"
    counts = overlap.pictures, overlap.scenes, overlap.pasted_objects
    return ["not recorded" if count is None else f"{count:,}{scope}" for count in counts]
