"""Change a photo to match its edited maps, with real pixels and no training.

`compositing` lifts an object with its `shadows`, and pastes it elsewhere. `inpainting` fills the
hole by `patchmatch`, from `sources` that `retrieval` finds in this frame and in others.
`completion` gives a half-hidden object its missing part. Numba is imported only by `patchmatch`
and `retrieval`.
"""
