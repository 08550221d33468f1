"""`timmodel study make` and `timmodel study tally`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import timmodel
from shards.support.console import new_app
from timmodel.cli.options import Json, ShardsOption

app = new_app("Have people compare sets of outputs, blind and side by side.")


@app.command()
def make(
    sets: Annotated[list[Path], typer.Argument(help="Two or more folders from `eval --save`.")],
    shards: ShardsOption,
    out: Annotated[Path, typer.Option(help="A new folder for the page and its key.")],
    split: Annotated[str, typer.Option(help="The split that the sets were made from.")] = "test",
    samples: Annotated[int, typer.Option(help="On each, every two sets are compared.")] = 100,
    per_rater: Annotated[
        int | None, typer.Option(help="Comparisons for one rater.", show_default="all")
    ] = None,
    seed: Annotated[int, typer.Option(help="Picks the samples.")] = 0,
) -> None:
    """Write the page on which raters choose the more realistic picture, and the better match."""
    from timmodel.study.records import KEY, PAGE

    key = timmodel.make_study(
        sets, shards, out, split=split, samples=samples, per_rater=per_rater, seed=seed
    )
    print(f"{len(key.comparisons):,} comparisons; {key.identical:,} identical pairs left out")
    print(f"Give raters the folder {out / PAGE}, and keep {out / KEY} from them.")


@app.command()
def tally(
    study: Annotated[Path, typer.Argument(help="The --out of `study make`.")],
    answers: Annotated[list[Path], typer.Argument(help="Raters' files, or folders of them.")],
    as_json: Json = False,
) -> None:
    """Count majority votes and their spread, and test them."""
    from timmodel.study.tally import tally_text

    counted = timmodel.tally_study(study, answers)
    print(json.dumps(counted, indent=1) if as_json else tally_text(counted))
