"""One function for each source. Each builds into `out`, or resumes, and returns the manifest."""

from pathlib import Path
from typing import Any, TypeVar

from shards.errors import InputError
from shards.files import local_path
from shards.manifest import Manifest
from shards.settings import Settings
from timdata.engines import Engine
from timdata.runner import run_build

R = TypeVar("R", bound=Settings)


def build_cityscapes(
    root: Path | str | None = None,
    out: Path | str | None = None,
    *,
    recipe: Path | str = "default",
    workers: int | None = None,
    engine: Engine = "local",
    address: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Manifest:
    """Add, remove, pull and push objects in the label maps of a gtFine folder or zip.

    `recipe` is `default`, `paper` or a TOML file. `settings`, such as `size`, `edits_per_frame`
    and `seed`, override it.
    """
    from builders.cityscapes import RECIPES, Cityscapes

    builder = Cityscapes(root, _recipe(recipe, settings, **RECIPES))
    return run_build(
        builder, out, workers=workers, engine=engine, address=address, overwrite=overwrite
    )


def build_codraw(
    root: Path | str,
    out: Path | str | None = None,
    *,
    art: Path | str | None = None,
    recipe: Path | str = "default",
    workers: int | None = None,
    engine: Engine = "local",
    address: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Manifest:
    """Split CoDraw's dialogues into single steps, drawn with the clip art in `art`.

    `recipe` is `default`, `augmented` or a TOML file. `settings`, such as `size`,
    `single_pieces` and `moves`, override it.
    """
    from builders.codraw import RECIPES, CoDraw

    builder = CoDraw(root, art, _recipe(recipe, settings, **RECIPES))
    return run_build(
        builder, out, workers=workers, engine=engine, address=address, overwrite=overwrite
    )


def build_css(
    root: Path | str,
    out: Path | str | None = None,
    *,
    recipe: Path | str = "default",
    workers: int | None = None,
    engine: Engine = "local",
    address: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Manifest:
    """Read the CSS dataset from its folder or zip.

    `recipe` is `default` or a TOML file. `settings`, such as `size` and `mask`, override it.
    """
    from builders.css import Css, Recipe

    builder = Css(root, _recipe(recipe, settings, default=Recipe()))
    return run_build(
        builder, out, workers=workers, engine=engine, address=address, overwrite=overwrite
    )


def build_folder(
    root: Path | str,
    out: Path | str | None = None,
    *,
    recipe: Path | str = "default",
    workers: int | None = None,
    engine: Engine = "local",
    address: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Manifest:
    """Read triples from a CSV or JSON Lines table, a Hugging Face dataset or the TIM-GAN layout.

    `recipe` is `default` or a TOML file. `settings`, such as `size`, `aligned`, `labels` and
    `columns={"source": NAME}`, override it.
    """
    from builders.folder import Folder, Recipe

    builder = Folder(root, _recipe(recipe, settings, default=Recipe()))
    return run_build(
        builder, out, workers=workers, engine=engine, address=address, overwrite=overwrite
    )


def build_narratives(
    root: Path | str,
    out: Path | str | None = None,
    *,
    coco: Path | str,
    recipe: Path | str = "default",
    workers: int | None = None,
    engine: Engine = "local",
    address: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Manifest:
    """Tag Localized Narratives, or import the TRECS authors' tags, with the masks in `coco`.

    `recipe` is `default`, `paper` or a TOML file. `settings`, such as `size`, override it.
    """
    from builders.narratives import RECIPES, Narratives

    builder = Narratives(local_path(root), local_path(coco), _recipe(recipe, settings, **RECIPES))
    return run_build(
        builder, out, workers=workers, engine=engine, address=address, overwrite=overwrite
    )


def build_photos(
    root: Path | str | None = None,
    out: Path | str | None = None,
    *,
    size: tuple[int, int] | str | None = None,
    workers: int | None = None,
    engine: Engine = "local",
    address: str | None = None,
    overwrite: bool = False,
) -> Manifest:
    """Pair the label maps of Cityscapes or COCO-Stuff with their photos, to train a renderer."""
    from builders.photos import Photos, Recipe

    builder = Photos(root, Recipe.checked({"size": size}))
    return run_build(
        builder, out, workers=workers, engine=engine, address=address, overwrite=overwrite
    )


def build_shapes(
    out: Path | str | None = None,
    *,
    recipe: Path | str = "default",
    workers: int | None = None,
    engine: Engine = "local",
    address: str | None = None,
    overwrite: bool = False,
    **settings: Any,
) -> Manifest:
    """Generate solids on a 3x3 grid, and add, remove, recolour and resize them.

    `recipe` is `default` or a TOML file. `settings`, such as `jitter`, `train_samples`,
    `test_samples`, `size` and `seed`, override it.
    """
    from builders.shapes import Recipe, Shapes

    builder = Shapes(_recipe(recipe, settings, default=Recipe()))
    return run_build(
        builder, out, workers=workers, engine=engine, address=address, overwrite=overwrite
    )


def _recipe(choice: Path | str, settings: dict[str, Any], **named: R) -> R:
    if isinstance(choice, str) and choice in named:
        return named[choice].updated(settings)
    if not (file := local_path(choice)).is_file():
        raise InputError(f"no recipe {choice}. Name a TOML file, or one of: {', '.join(named)}.")
    return named["default"].updated_from(file).updated(settings)
