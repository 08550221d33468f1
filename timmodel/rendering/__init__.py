"""From label map to photo.

`generator` and `blocks` are the network, which `training` teaches through `critics` and `losses`.
`renderer` applies a run, or an `official` SPADE checkpoint. `blending` sets a rendered edit into a
real photo, and `scores` measures realism.
"""

import json
from pathlib import Path


def is_renderer(path: Path) -> bool:
    """Whether `path` names a renderer's run or checkpoint, and not an editor's."""
    try:
        return json.loads((path / "config.json").read_bytes())["task"] == "photos"
    except (OSError, ValueError, KeyError, TypeError):
        return path.suffix == ".pth"
