"""From label map to photo.

`network` and `blocks` are the generator, which `training` teaches through `critics` and `losses`.
`renderer` applies a run, or an `official` SPADE checkpoint. `blending` sets a rendered edit into a
real photo, and `scoring` measures realism.
"""
