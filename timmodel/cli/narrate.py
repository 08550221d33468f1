"""`timmodel narrate train`, `draw` and `eval`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import timmodel
from shards.console import log, new_app
from timmodel.cli.options import (
    Changes,
    Device,
    Json,
    RunFolder,
    Shards,
)
from timmodel.cli.rendering import Render
from timmodel.cli.scoring import Limit
from timmodel.cli.training import training_command

app = new_app("Turn a narrative and a mouse trace into a scene (TRECS).")

COLUMNS = {
    "tag_accuracy": ".3f",
    "recall@1": ".1f",
    "recall@5": ".1f",
    "layout_iou": ".3f",
    "undrawn_share": ".3f",
    "frechet": ".1f",
    "inception_score": ".2f",
}


app.command("train")(
    training_command(
        "train_narrator", "Train the tagger and the dual encoder on `timdata build narratives`."
    )
)


@app.command()
def draw(
    run: RunFolder,
    out: Annotated[Path, typer.Option(help="The label map. NAME-photo.png is written beside it.")],
    text: Annotated[
        str | None, typer.Argument(help="The narrative, unless --trace has it.")
    ] = None,
    trace: Annotated[
        Path | None, typer.Option(help="A line of Localized Narratives, or only its `traces`.")
    ] = None,
    render: Render = None,
    changes: Changes = None,
    seed: Annotated[int, typer.Option(help="Vary the photo's texture.")] = 0,
    device: Device = None,
) -> None:
    """Draw a narrative as a label map, and with --render as a photo."""
    from shards.settings import assignments
    from timmodel.narration.files import photo_path

    settings = assignments(changes or [])
    drawing = timmodel.narrate(
        run, text, out, trace=trace, render=render, settings=settings, seed=seed, device=device
    )
    for part in drawing.parts:
        if part.fault:
            print(f'not drawn: "{part.phrase.text}" ({part.fault})')
        else:
            search = ", found by a wider search" if part.widened else ""
            print(f'{part.phrase.name}: "{part.phrase.text}" (image {part.source}{search})')
    if len(drawing.undrawn) == len(drawing.parts):
        log("No word could be drawn, so the map is only the nearest image's background.")
    print(f"Wrote {out} and {photo_path(out)}" if render else f"Wrote {out}")


@app.command("eval")
def evaluate(
    methods: Annotated[list[Path], typer.Argument(help="Runs, or folders of KEY.png pictures.")],
    shards: Shards,
    split: Annotated[str, typer.Option(help="The split to score on.")] = "test",
    render: Render = None,
    backbone: Annotated[
        str | None, typer.Option(help="The FID weights file, or a DINOv2 or Inception name.")
    ] = None,
    limit: Limit = None,
    save: Annotated[Path | None, typer.Option(help="Write each picture here as KEY.png.")] = None,
    as_json: Json = False,
    device: Device = None,
) -> None:
    """Score tags, retrieval and layouts; and the realism of rendered or given pictures."""
    scores = timmodel.evaluate_narrator(
        methods,
        shards,
        split,
        render=render,
        backbone=backbone,
        limit=limit,
        save=save,
        device=device,
    )
    print(json.dumps(scores, indent=1) if as_json else _table(scores))


def _table(scores: dict[str, Any]) -> str:
    protocol, rows = scores["protocol"], [*scores["models"].items(), *scores["baselines"].items()]
    columns = [name for name in COLUMNS if any(name in row for _, row in rows)]
    titles = [protocol.get(name, name.replace("_", " ")) for name in columns]
    first = max(len(name) for name, _ in rows)
    lines = [
        "{narratives:,} narratives of {split}, {with_images:,} with their image".format(**protocol),
        "  ".join([" " * first, *titles]),
    ]
    for name, row in rows:
        cells = (format(row[key], COLUMNS[key]) if key in row else "" for key in columns)
        lines.append(
            "  ".join([name.ljust(first), *map(str.rjust, cells, map(len, titles))]).rstrip()
        )
    return "\n".join(lines)
