"""`timdata build`, with a command for each source, and the options and summary that they share."""

import time
from collections.abc import Callable
from functools import update_wrapper
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import timdata
from shards.support.console import new_app

if TYPE_CHECKING:
    from shards.manifest import Manifest

NAMED_REJECTIONS_SHOWN = 10
Out = Annotated[
    str | None,
    typer.Option(help="A folder, or a URL such as s3://a/b.", show_default="data/SOURCE"),
]
SizeOption = Annotated[str | None, typer.Option(metavar="WxH", help="Image size.")]
Seed = Annotated[int | None, typer.Option(help="Random seed.", show_default="0")]
RecipeOption = Annotated[str, typer.Option(help="default, or a TOML file.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes.", show_default="every core")]
EngineOption = Annotated[Literal["local", "ray"], typer.Option(help="What runs the work.")]
Address = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="A Ray cluster to join, or auto.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace another build in OUT.")]
Build = Callable[..., "Manifest"]
Column = Annotated[str | None, typer.Option(metavar="NAME", help="The column, if unusually named.")]

app = new_app("Turn a source dataset into WebDataset shards.")


def build_command(build: Build) -> Callable[..., None]:
    """Give a source's command the options of every build, as its `**run`, and the summary."""

    def command(
        *,
        out: Out = None,
        size: SizeOption = None,
        workers: Workers = None,
        engine: EngineOption = "local",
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
    from timdata.build.runner import default_out
    from timdata.build.stores import open_store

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


@app.command()
@build_command
def cityscapes(
    root: Annotated[
        Path | None,
        typer.Argument(help="gtFine as a zip or folder.", show_default="$CITYSCAPES_DATASET"),
    ] = None,
    photos: Annotated[
        bool, typer.Option("--photos", help="Edit the photos, and keep instance maps.")
    ] = False,
    edits_per_frame: Annotated[int | None, typer.Option(help="Quota for the train split.")] = None,
    seed: Seed = None,
    recipe: Annotated[str, typer.Option(help="default, paper, or a TOML file.")] = "default",
    **run: Any,
) -> "Manifest":
    """Add, remove, pull closer and push away objects in streets' label maps or photos."""
    return timdata.build_cityscapes(
        root, photos=photos, recipe=recipe, edits_per_frame=edits_per_frame, seed=seed, **run
    )


@app.command()
@build_command
def codraw(
    root: Annotated[Path, typer.Argument(help="CoDraw_1_0.json, or a folder of dialogues.")],
    art: Annotated[
        Path | None,
        typer.Option(help="Abstract Scenes, as a zip or folder.", show_default="in or beside ROOT"),
    ] = None,
    single_pieces: Annotated[
        bool, typer.Option("--single-pieces", help="Keep only steps that concern one piece.")
    ] = False,
    moves: Annotated[bool, typer.Option("--moves", help="Include moves and removals.")] = False,
    seed: Seed = None,
    recipe: Annotated[str, typer.Option(help="default, augmented, or a TOML file.")] = "default",
    **run: Any,
) -> "Manifest":
    """Split clip-art drawing dialogues into single steps."""
    return timdata.build_codraw(
        root,
        art=art,
        recipe=recipe,
        single_pieces=single_pieces or None,
        moves=moves or None,
        seed=seed,
        **run,
    )


@app.command()
@build_command
def css(
    root: Annotated[Path, typer.Argument(help="The CSS download, as a zip or folder.")],
    mask: Annotated[
        Literal["tolerant", "plain"] | None,
        typer.Option(help="Whether masks overlook jitter and lighting.", show_default="tolerant"),
    ] = None,
    recipe: RecipeOption = "default",
    **run: Any,
) -> "Manifest":
    """Read the CSS dataset of rendered solids."""
    return timdata.build_css(root, recipe=recipe, mask=mask, **run)


@app.command()
@build_command
def folder(
    root: Annotated[
        Path, typer.Argument(help="A table, a Hugging Face dataset, or the TIM-GAN layout.")
    ],
    source_column: Column = None,
    instruction_column: Column = None,
    target_column: Column = None,
    encoding: Annotated[str | None, typer.Option(help="Of a table.", show_default="utf-8")] = None,
    labels: Annotated[
        Literal["cityscapes"] | None, typer.Option(help="The images are maps of these label ids.")
    ] = None,
    unaligned: Annotated[
        bool, typer.Option("--unaligned", help="Things shift or the light changes within a pair.")
    ] = False,
    recipe: RecipeOption = "default",
    **run: Any,
) -> "Manifest":
    """Read your own triples of source, instruction and target."""
    columns = {"source": source_column, "instruction": instruction_column, "target": target_column}
    return timdata.build_folder(
        root,
        recipe=recipe,
        columns=columns,
        encoding=encoding,
        labels=labels,
        aligned=False if unaligned else None,
        **run,
    )


@app.command()
@build_command
def narratives(
    root: Annotated[
        Path, typer.Argument(help="JSON Lines, or the released words, tags and ids; or a folder.")
    ],
    coco: Annotated[Path, typer.Option(help="COCO-Stuff's label PNGs or JSON, and any photos.")],
    recipe: Annotated[str, typer.Option(help="default, paper, or a TOML file.")] = "default",
    **run: Any,
) -> "Manifest":
    """Tag the words of Localized Narratives with classes, and pair them with masks."""
    return timdata.build_narratives(root, coco=coco, recipe=recipe, **run)


@app.command()
@build_command
def photos(
    root: Annotated[
        Path | None,
        typer.Argument(help="Cityscapes or COCO-Stuff.", show_default="$CITYSCAPES_DATASET"),
    ] = None,
    **run: Any,
) -> "Manifest":
    """Pair label maps with their photos, to train a renderer."""
    return timdata.build_photos(root, **run)


@app.command()
@build_command
def shapes(
    samples: Annotated[
        int | None,
        typer.Option(min=1, help="Samples in train with val, and in test.", show_default="18K"),
    ] = None,
    jitter: Annotated[
        bool, typer.Option("--jitter", help="Shift, turn and relight between source and target.")
    ] = False,
    vague_adds: Annotated[
        bool, typer.Option("--vague-adds", help="Let 'add' leave words out, as CSS does.")
    ] = False,
    seed: Seed = None,
    recipe: RecipeOption = "default",
    **run: Any,
) -> "Manifest":
    """Generate solids on a 3x3 grid, and add, remove, recolour and resize them. No download."""
    return timdata.build_shapes(
        recipe=recipe,
        train_samples=samples,
        test_samples=samples,
        jitter=jitter or None,
        vague_adds=vague_adds or None,
        seed=seed,
        **run,
    )
