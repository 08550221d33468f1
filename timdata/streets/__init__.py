"""Generated street scenes in Cityscapes' layout: `layout` plans one, and `render` draws it."""

from timdata.streets.dataset import sample_data

__all__ = ["sample_data"]
