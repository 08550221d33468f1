"""The names of `shards` that belong to `timdata`'s public interface."""

from shards.errors import InputError
from shards.locate import open_shards
from shards.sample import Sample

__all__ = ["InputError", "Sample", "open_shards"]
