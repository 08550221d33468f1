"""Generated street scenes in Cityscapes' layout: `layout` plans one, and `render` draws it."""
