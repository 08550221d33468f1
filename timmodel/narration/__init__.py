"""TRECS (Koh et al., 2021): from a narrative and its mouse trace to a label map.

`network` tags words and embeds them beside images, and `training` teaches it through `losses`.
`narrator` applies a run: it cuts the words into `phrases`, `masks` finds each a shape in the
`bank`, and `composition` puts the shapes together. `scoring` measures all of it.
"""
