"""This builder chooses edits of Cityscapes frames, and puts them into words.

`files` finds the frames, and `survey` reads each once into a scene and its cut-outs. `sampler` then
draws a frame's `edits`, which `builders.scene` carries out. `references`, `places` and `wordings`
make the instructions.
"""

from builders.cityscapes.builder import Cityscapes
from builders.cityscapes.recipe import PHOTO_RECIPES, RECIPES, Recipe

__all__ = ["PHOTO_RECIPES", "RECIPES", "Cityscapes", "Recipe"]
