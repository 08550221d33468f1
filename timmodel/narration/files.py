"""`timmodel narrate draw`: from a text and a trace file to a label map's file, and a photo's."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shards.images.files import save_picture
from shards.images.pixels import encode_png
from shards.support.errors import InputError
from shards.support.files import PathLike, local_path, write_atomically
from shards.support.outputs import output_file
from shards.tasks.traces import Recording, split_words
from timmodel.narration.composition import Drawing
from timmodel.narration.config import Rules
from timmodel.narration.narrator import Narrator
from timmodel.rendering.renderer import Renderer


def narrate(
    run: PathLike,
    text: str | None,
    out: PathLike,
    *,
    trace: PathLike | None = None,
    render: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str | None = None,
) -> Drawing:
    """Save the label map of a narrative, and with a renderer its photo, at `photo_path(out)`.

    `trace` is one line of Localized Narratives, whose words `text` may leave out; or only its
    `traces`, with a stroke for each phrase of `text`. `settings` change the `Rules`.
    """
    out = output_file(out, [".png"], [trace])
    if render:
        output_file(photo_path(out), [".png"], [trace])
    if trace and not (trace := local_path(trace)).is_file():
        raise InputError(f"there is no trace at {trace}")
    recording = Recording.parse(Path(trace).read_bytes(), trace) if trace else None
    narrator = Narrator(run, device, Rules().updated(settings or {}, "--set"))
    renderer = Renderer(render, device) if render else None
    if renderer:
        renderer.check_space(narrator.label_space, run)
    drawing = _traced(narrator, text, recording, trace) if recording else narrator.draw(text or "")
    write_atomically(out, encode_png(drawing.labels, narrator.label_space))
    if renderer:
        save_picture(renderer.render(drawing.labels, seed), photo_path(out))
    return drawing


def photo_path(out: Path) -> Path:
    return out.with_stem(f"{out.stem}-photo")


def _traced(narrator: Narrator, text: str | None, recording: Recording, origin: object) -> Drawing:
    if not any(strokes := recording.traces or []):
        raise InputError(
            f"{origin} has no `traces`. Leave out --trace to draw from the words alone."
        )
    if recording.phrases():
        words = narrator.words_of(" ".join(recording.words()))
        if text and split_words(text) != words:
            raise InputError(f"the trace in {origin} is timed to other words. Leave out TEXT.")
        if not len(trace := recording.trace()):
            raise InputError(f"{origin} has no point with a time `t`, and `x` and `y` from 0 to 1")
        return narrator.follow(words, trace)
    phrases = list(filter(split_words, re.split(r"[,;.\n]", text or recording.caption)))
    if len(phrases) != len(strokes):
        raise InputError(
            f"{origin} has {len(strokes)} strokes and no `timed_caption`, so TEXT needs as many "
            f"phrases, with commas between them. It has {len(phrases)}."
        )
    points = [[(point["x"], point["y"]) for point in stroke] for stroke in strokes]
    return narrator.sketch(list(zip(phrases, points, strict=True)))
