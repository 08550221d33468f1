"""Find the clip art of Abstract Scenes, zipped or unpacked."""

from pathlib import Path

from builders.codraw.pieces import NAMES, art_file
from builders.files import File, existing, find_files
from shards.errors import InputError

BACKGROUND = "background.png"
FILES = (
    BACKGROUND,
    *(art_file(type, subtype) for type, names in enumerate(NAMES) for subtype in range(len(names))),
)
ZIP = "AbstractScenes*.zip"
WHERE = "Point --art at Microsoft's Abstract Scenes v1.1: its zip, or its Pngs folder."


def art_near(root: Path) -> Path:
    """In or beside the dialogues. It looks no deeper, as their folder may be a user's home."""
    folders = root, root.absolute().parent
    found = (path for f in folders for p in ("Pngs", "*/Pngs", ZIP) for path in sorted(f.glob(p)))
    if not (art := next(found, None)):
        raise InputError(f"no clip art in or beside {root}. {WHERE}")
    return art


def art_files(art: Path | str) -> dict[str, File]:
    """Each of `FILES`, from the folder in `art` that has the most of them."""
    backgrounds = find_files(existing(art, WHERE), BACKGROUND, ZIP)
    folders = [background.beside("*.png") for background in backgrounds]
    files = max(folders, key=lambda files: len(files.keys() & FILES), default={})
    if not files:
        raise InputError(f"{art} holds no {BACKGROUND}. {WHERE}")
    if missing := [name for name in FILES if name not in files]:
        raise InputError(
            f"{art} lacks {len(missing)} of the {len(FILES)} clip-art files, such as "
            f"{missing[0]}. {WHERE}"
        )
    return {name: files[name] for name in FILES}
