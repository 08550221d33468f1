"""`timdata build`: the options and the closing summary that all sources share."""

import time
from collections.abc import Callable
from functools import update_wrapper
from inspect import Signature, signature
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from shards.manifest import Manifest

NAMED_REJECTIONS_SHOWN = 10

Out = Annotated[
    str | None,
    typer.Option(help="A folder, or a URL such as s3://a/b.", show_default="data/SOURCE"),
]
Size = Annotated[str | None, typer.Option(metavar="WxH", help="Image size.")]
Seed = Annotated[int | None, typer.Option(help="Random seed.", show_default="0")]
Recipe = Annotated[str, typer.Option(help="default, or a TOML file.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes.", show_default="every core")]
Engine = Annotated[Literal["local", "ray"], typer.Option(help="What runs the work.")]
Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="A Ray cluster to join, or auto.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace another build in OUT.")]


Build = Callable[..., "Manifest"]


def build_command(build: Build) -> Callable[..., None]:
    """Give a source's command the options of every build, as its `**run`, and the summary."""

    def command(
        *,
        out: Out = None,
        size: Size = None,
        workers: Workers = None,
        engine: Engine = "local",
        address: Address = None,
        overwrite: Overwrite = False,
        **own: Any,
    ) -> None:
        run = {"workers": workers, "engine": engine, "address": address, "overwrite": overwrite}
        started = time.monotonic()
        manifest = build(out=out, size=size, **run, **own)
        _summarise(manifest, out, time.monotonic() - started)

    signatures = signature(build), signature(command)
    options = [p for s in signatures for p in s.parameters.values() if p.kind != p.VAR_KEYWORD]
    update_wrapper(command, build)
    command.__signature__ = Signature(options)  # type: ignore[attr-defined]
    command.__annotations__ = {option.name: option.annotation for option in options}
    return command


def _summarise(manifest: "Manifest", out: str | None, seconds: float) -> None:
    from timdata.runner import default_out
    from timdata.stores import open_store

    samples = sum(split.samples for split in manifest.splits.values())
    mebibytes = sum(shard.bytes for shard in manifest.shards) / 2**20
    folder = open_store(out or default_out(manifest.source))
    print(f"{samples:,} samples ({mebibytes:,.1f} MiB) in {folder}, after {seconds:.1f} s")
    for name, split in manifest.splits.items():
        ops = ", ".join(f"{op} {count:,}" for op, count in split.ops.items() if op)
        print(f"  {name:<5} {split.samples:>9,}  {ops}".rstrip())
    if manifest.rejections:
        print("Rejected:", ", ".join(f"{why} {n:,}" for why, n in manifest.rejections.items()))
    for line in manifest.rejected[:NAMED_REJECTIONS_SHOWN]:
        print(f"  {line}")
    if len(manifest.rejected) > NAMED_REJECTIONS_SHOWN:
        print("  (more under `rejected` in manifest.json)")
    for note in manifest.notes:
        print(f"Note: {note}")
