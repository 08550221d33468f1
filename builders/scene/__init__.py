"""The scene engine edits street scenes: it knows geometry, and nothing of words or shards.

`street.Street` is its public face. `analysis` turns an instance map into a `scene` of `objects` on
a `ground` plane. `removal` takes an object out and `fill` draws what it hid. `positions` and
`placement` stand a `cutout` in the scene, which `donors` may choose from the `library` of other
frames. `photo` changes the photo to match.
"""
