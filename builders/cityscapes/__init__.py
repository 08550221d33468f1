"""Street-scene edits from Cityscapes' instance maps: add, remove, pull closer and push away.

`files` finds the frames and `survey` reads each once, into a `scene` and the cut-outs that it
gives to the `bank`. `edits` then draws up a frame's edits: `placement` and `fill` make the maps,
and `references`, `places` and `wordings` make the text.
"""

from builders.cityscapes.builder import Cityscapes
from builders.cityscapes.recipe import RECIPES, Recipe

__all__ = ["RECIPES", "Cityscapes", "Recipe"]
