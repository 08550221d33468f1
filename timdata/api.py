"""The names of `shards` and `builders` that belong to `timdata`'s public interface."""

from builders.base import Builder, Plan, Rejection, unit_random
from builders.holdout import with_val
from shards.images.files import read_image
from shards.images.sheets import captioned_grid
from shards.labels import LabelSpace, cityscapes, coco_stuff
from shards.locate import open_shards
from shards.manifest import About, Manifest
from shards.masks import bounding_box, difference_mask
from shards.sample import Meta, Sample
from shards.support.errors import InputError
