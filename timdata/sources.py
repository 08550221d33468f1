"""One function for each source. Each builds into `out`, or resumes, and returns the manifest."""

from pathlib import Path
from typing import Any

from shards.manifest import Manifest
from timdata.runner import run_build


def build_cityscapes(
    root: Path | str | None = None,
    out: Path | str | None = None,
    *,
    recipe: Path | str = "default",
    workers: int | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Manifest:
    """Add, remove, pull and push objects in the label maps of a gtFine folder or zip.

    `recipe` is `default`, `paper` or a TOML file. `settings`, such as `size`, `edits_per_frame`
    and `seed`, override it.
    """
    from builders.cityscapes import Cityscapes, load_recipe

    builder = Cityscapes(root, load_recipe(recipe).updated(settings))
    return run_build(builder, out, workers=workers, overwrite=overwrite)
