"""The scene engine edits street scenes: it knows geometry, and nothing of words or shards.

`analysis` turns an instance map into a `scene` of `objects` on a `ground` plane. `fill` takes an
object out, and `placement` stands a `cutout` in the scene, within the `rules`.
"""
