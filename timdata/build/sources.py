"""One function for each source. Each builds into `out`, or resumes, and returns the manifest.

All take the keywords of `run_build`, and a `recipe`: `default`, another name that the source has,
or a TOML file. Any other keyword, such as `size`, changes one setting of that recipe.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from builders.base import Builder
from shards.manifest import Manifest
from shards.support.errors import InputError
from shards.support.files import PathLike, local_path
from shards.support.settings import Settings
from timdata.build.runner import run_build

RUN_OPTIONS = ("workers", "engine", "address", "overwrite")


def build_cityscapes(
    root: PathLike | None = None,
    out: PathLike | None = None,
    *,
    photos: bool = False,
    **options: Any,
) -> Manifest:
    """Add, remove, pull and push objects in the label maps of a gtFine folder or zip.

    With `photos`, the triples are of photos, with their instance maps beside them.
    Its recipes are `default` and `paper`. Settings include `edits_per_frame` and `seed`.
    """
    from builders.cityscapes import PHOTO_RECIPES, RECIPES, Cityscapes

    return _build(partial(Cityscapes, root), PHOTO_RECIPES if photos else RECIPES, out, **options)


def build_codraw(
    root: PathLike, out: PathLike | None = None, *, art: PathLike | None = None, **options: Any
) -> Manifest:
    """Split CoDraw's dialogues into single steps, drawn with the clip art in `art`.

    Its recipes are `default` and `augmented`. Settings include `single_pieces` and `moves`.
    """
    from builders.codraw import RECIPES, CoDraw

    return _build(partial(CoDraw, root, art), RECIPES, out, **options)


def build_css(root: PathLike, out: PathLike | None = None, **options: Any) -> Manifest:
    """Read the CSS dataset from its folder or zip. Settings include `mask`."""
    from builders.css import Css, Recipe

    return _build(partial(Css, root), {"default": Recipe()}, out, **options)


def build_folder(root: PathLike, out: PathLike | None = None, **options: Any) -> Manifest:
    """Read triples from a CSV or JSON Lines table, a Hugging Face dataset or the TIM-GAN layout.

    Settings include `aligned`, `labels` and `columns={"source": NAME}`.
    """
    from builders.folder import Recipe, UserTriples

    return _build(partial(UserTriples, root), {"default": Recipe()}, out, **options)


def build_narratives(
    root: PathLike, out: PathLike | None = None, *, coco: PathLike, **options: Any
) -> Manifest:
    """Tag Localized Narratives, or import the TRECS authors' tags, with the masks in `coco`.

    Its recipes are `default` and `paper`.
    """
    from builders.narratives import RECIPES, Narratives

    return _build(partial(Narratives, local_path(root), local_path(coco)), RECIPES, out, **options)


def build_photos(
    root: PathLike | None = None, out: PathLike | None = None, **options: Any
) -> Manifest:
    """Pair the label maps of Cityscapes or COCO-Stuff with their photos, to train a renderer."""
    from builders.photos import Photos, Recipe

    return _build(partial(Photos, root), {"default": Recipe()}, out, **options)


def build_shapes(out: PathLike | None = None, **options: Any) -> Manifest:
    """Generate solids on a 3x3 grid, and add, remove, recolour and resize them.

    Settings include `jitter`, `train_samples`, `test_samples` and `seed`.
    """
    from builders.shapes import Recipe, Shapes

    return _build(Shapes, {"default": Recipe()}, out, **options)


def _build(
    builder: Callable[[Any], Builder[Any]],
    recipes: Mapping[str, Settings],
    out: PathLike | None,
    recipe: PathLike = "default",
    **settings: Any,
) -> Manifest:
    options = {name: settings.pop(name) for name in RUN_OPTIONS if name in settings}
    if isinstance(recipe, str) and recipe in recipes:
        chosen = recipes[recipe]
    elif (file := local_path(recipe)).is_file():
        chosen = recipes["default"].updated_from(file)
    else:
        raise InputError(f"no recipe {recipe}. Name a TOML file, or one of: {', '.join(recipes)}.")
    return run_build(builder(chosen.updated(settings)), out, **options)
