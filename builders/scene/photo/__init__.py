"""Change a photo to match its edited maps, with real pixels and no training.

`compositing` lifts an object with its `shadows`, and pastes it elsewhere. `erasing` takes one out.
Its hole is filled by `inpainting`: a first `guessing`, then `patchmatch` from shifted and scaled
`sources`, then `blending`. `completion` gives a half-hidden object its missing part, by `retrieval`
from the library. Numba is imported only once a photo has something erased.
"""
