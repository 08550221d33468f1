"""`timmodel eval`, `search` and `table`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import timmodel
from shards.support.console import log
from shards.support.errors import InputError
from timmodel.cli.options import Changes, Device, Json, Render, RunFolder, ShardsOption

app = typer.Typer()

SplitOption = Annotated[str, typer.Option(help="The split whose targets are the answers.")]
EmbeddingOption = Annotated[
    str, typer.Option(help="For retrieval: pixels, autoencoder, or an autoencoder's run.")
]
FrechetOption = Annotated[bool, typer.Option("--frechet", help="Add the Fréchet distance (slow).")]
BackboneOption = Annotated[
    str | None,
    typer.Option(help="For --frechet: the FID weights file, or a DINOv2 or Inception name."),
]
LimitOption = Annotated[int | None, typer.Option(help="Score only the split's first samples.")]
SeedOption = Annotated[
    int | None, typer.Option(help="Draw where additions go, or vary rendered textures.")
]


@app.command("eval")
def evaluate(
    runs: Annotated[
        list[Path], typer.Argument(help="Runs, folders of KEY.png predictions, or saved scores.")
    ],
    shards: Annotated[
        list[str] | None, typer.Option(help="As for train. Saved scores need none.")
    ] = None,
    split: SplitOption = "test",
    as_json: Json = False,
    html: Annotated[Path | None, typer.Option(help="Write a page of scores and figures.")] = None,
    save: Annotated[
        Path | None, typer.Option(help="Write each prediction here as KEY.png.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Save the scores and protocol as JSON.")] = None,
    embedding: EmbeddingOption = "pixels",
    frechet: FrechetOption = False,
    backbone: BackboneOption = None,
    render: Render = None,
    limit: LimitOption = None,
    device: Device = None,
    seed: SeedOption = None,
) -> None:
    """Score editors, renderers or narrators, whichever the shards are for, beside baselines."""
    from shards.locate import open_shards
    from timmodel.ranks import ranks

    data = open_shards(shards, task=None) if shards else None
    options: dict[str, Any] = {"save": save, "html": html, "out": out}
    options |= {"backbone": backbone, "limit": limit, "device": device, "seed": seed}
    if render and not (data and data.task == "narratives"):
        raise InputError("--render is for narratives. To score a renderer, name it as the run.")
    if not data or data.task == "edits":
        from timmodel.editing.scoring.summary import summary

        options |= {"embedding": embedding, "frechet": frechet}
        report = timmodel.evaluate(runs, data, split, **options)
    elif embedding != "pixels":
        raise InputError(f"--embedding is for edits, and {data.name} holds {data.task}")
    elif data.task == "photos":
        from timmodel.rendering.scoring import summary

        report = timmodel.evaluate_renderer(runs, data, split, **options)
    else:
        from timmodel.narration.scoring import summary

        report = timmodel.evaluate_narrator(runs, data, split, render=render, **options)
        if frechet and "frechet" not in report["protocol"]:
            log("There are no photos for --frechet. Add --render to make them.")
    if ranks().leads:
        print(json.dumps(report, indent=1) if as_json else summary(report).text())
    for path in filter(None, (save, out, html)):
        log(f"Wrote {path}")


@app.command()
def search(
    run: RunFolder,
    image: Annotated[Path, typer.Argument(help="The image to edit.")],
    instruction: Annotated[str, typer.Argument(help="What to change.")],
    shards: ShardsOption,
    split: SplitOption = "test",
    top: Annotated[int, typer.Option(help="How many targets to list.")] = 5,
    out: Annotated[Path | None, typer.Option(help="Write a PNG of the edit and targets.")] = None,
    as_json: Json = False,
    embedding: EmbeddingOption = "pixels",
    device: Device = None,
    seed: SeedOption = None,
) -> None:
    """Edit an image, and list the targets in the shards that are nearest to the result."""
    from shards.support.tables import printable

    found = timmodel.search(
        run,
        image,
        instruction,
        shards,
        split,
        top=top,
        embedding=embedding,
        out=out,
        device=device,
        seed=seed,
    )
    if as_json:
        print(json.dumps(found, indent=1))
    else:
        for rank, match in enumerate(found, 1):
            print(printable("{:>2}  {cosine:.4f}  {key}  {instruction}".format(rank, **match)))
    if out:
        log(f"Wrote {out}")


@app.command()
def table(
    names: Annotated[list[str], typer.Argument(help="table1, table2, table3, figure8 or all.")],
    shards: Annotated[list[str], typer.Option(help="One dataset. Repeat it for more.")],
    out: Annotated[Path, typer.Option(help="For the runs, scores and tables.")] = Path(
        "runs/tables"
    ),
    steps: Annotated[int | None, typer.Option(help="Shorten each training to this.")] = None,
    minutes: Annotated[float | None, typer.Option(help="Or to this many minutes.")] = None,
    changes: Changes = None,
    jobs: Annotated[int, typer.Option(help="Trainings to run at once.")] = 1,
    split: SplitOption = "test",
    limit: LimitOption = None,
    embedding: Annotated[
        str, typer.Option(help="For retrieval: pixels or autoencoder.")
    ] = "pixels",
    frechet: FrechetOption = False,
    backbone: BackboneOption = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Train every row anew.")] = False,
) -> None:
    """Train and score every row of the paper's tables. Repeat the command to resume."""
    from shards.support.settings import assignments
    from timmodel.editing.tables.tabling import markdown, run_table

    tables = run_table(
        names,
        shards,
        out,
        steps=steps,
        minutes=minutes,
        settings=assignments(changes or ()),
        jobs=jobs,
        split=split,
        limit=limit,
        embedding=embedding,
        frechet=frechet,
        backbone=backbone,
        overwrite=overwrite,
    )
    print("\n".join(map(markdown, tables.values())), end="")
    log(f"Wrote {', '.join(tables)} to {out}, as .md and .json")
