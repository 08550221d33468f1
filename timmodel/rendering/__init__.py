"""From label map to photo.

`generator` and `blocks` are the network, which `training` teaches through `critics` and `losses`.
`renderer` applies a run, or an `official` SPADE checkpoint. `blending` sets a rendered edit into a
real photo, and `scores` measures realism.
"""
