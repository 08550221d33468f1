"""TRECS (Koh et al., 2021): from a narrative and its mouse trace to a label map.

`network` tags words and embeds them beside images, and `training` teaches it through `losses`.
`narrator` applies a run: it cuts the words into `phrases`, `masks` finds each a shape in the
`bank`, and `composition` puts the shapes together. `scores` measures all of it.
"""

import json
from pathlib import Path

from shards.files import local_path


def is_narrator(path: Path | str) -> bool:
    try:
        return json.loads((local_path(path) / "config.json").read_bytes())["task"] == "narratives"
    except (OSError, ValueError, KeyError, TypeError):
        return False
