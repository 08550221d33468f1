"""Measure the scene engine on frames of the `val` folder, with a library of the `train` folder.

    python -m benchmarks.photo_edits ROOT edits [--detector FILE] [--sheets DIR]
    python -m benchmarks.photo_edits ROOT fills
    python -m benchmarks.photo_edits ROOT moves

`edits` makes random edits, and measures the detail in holes. FILE is a Python module whose
`confidence(photo, kind, box)` judges them, and DIR gets before-and-after sheets to look at.
`fills` cuts holes where the truth is known, and needs `pip install patchmatch-cython`.
`moves` counts the pulls and pushes that are allowed.
"""

import argparse
import runpy
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks.timing import stopwatch
from builders.cityscapes.frames import find_frames
from builders.scene.arguments import find_thing
from builders.scene.classes import BACKDROP
from builders.scene.fill import without
from builders.scene.frames import FrameFiles
from builders.scene.library import Library
from builders.scene.photo.filters import blurred, dilated, grey
from builders.scene.photo.inpainting import inpaint
from builders.scene.photo.labelled import LabelledPhoto
from builders.scene.records import Refusal, StreetObject
from builders.scene.scene import enclosing, window
from builders.scene.street import Street
from shards.images.pixels import encode_png, resize, size_of
from shards.labels import cityscapes
from shards.masks import Box, bounding_box, scaled_box

OPS = ("remove", "pull", "push", "move", "add", "replace")
KINDS = ("car", "person")
MIN_HEIGHT = 0.08
"""Only objects of at least this share of the picture's height are edited."""
CROWDED = 10
"""A crowded frame has at least so many objects."""
PANEL = (312, 234)


class Frames:
    """These are the frames to measure on, with the library that they borrow from."""

    def __init__(self, files: Sequence[FrameFiles], library: Library, seed: int) -> None:
        self.files, self.library, self.random = files, library, np.random.default_rng(seed)

    def shuffled(self) -> Iterator[Street]:
        for index in cycle(self.random.permutation(len(self.files))):
            yield Street.read(self.files[index], library=self.library)

    def edit(self, street: Street, op: str) -> Street:
        """Make a random edit of a car or a person, or raise `Refusal`."""
        which, across, down = self.random.random(3)
        if op == "add":
            return street.add(KINDS[int(which * len(KINDS))])
        if not (objects := sizeable(street)):
            raise Refusal(op, "The frame has no object to edit.")
        chosen, (width, height) = objects[int(which * len(objects))], size_of(street.instances)
        x = (chosen.box[0] + chosen.box[2]) / 2 + 0.3 * width * (across - 0.5)
        y = chosen.box[3] + 0.06 * height * (down - 0.5)
        arguments = {"move": (x, y), "replace": (chosen.kind,)}
        return getattr(street, op)(chosen.id, *arguments.get(op, ()))

    def edits(self) -> Iterator[tuple[Street, Street]]:
        """Yield streets before and after, with the operations in turn."""
        streets = self.shuffled()
        for op in cycle(OPS):
            for street in streets:
                with suppress(Refusal):
                    yield street, self.edit(street, op)
                    break


def sizeable(street: Street) -> list[StreetObject]:
    least = MIN_HEIGHT * len(street.instances)
    tall = [one for one in street.objects if one.box[3] - one.box[1] >= least]
    return [one for one in tall if one.kind in KINDS and one.area >= least**2 / 4]


def in_photo(box: Box, street: Street) -> Box:
    return scaled_box(box, size_of(street.instances), size_of(street.photo))


def view_of(box: Box, photo: np.ndarray, size: tuple[int, int]) -> tuple[slice, slice]:
    """Return a window in the shape of `size`, and no smaller, that shows the box in context."""
    (x0, y0, x1, y1), (width, height) = box, size_of(photo)
    scale = max(1, 1.4 * (x1 - x0) / size[0], 1.4 * (y1 - y0) / size[1])
    across, down = (int(side * min(scale, height / size[1])) for side in size)
    left = int(np.clip((x0 + x1 - across) / 2, 0, width - across))
    top = int(np.clip((y0 + y1 - down) / 2, 0, height - down))
    return window((left, top, left + across, top + down))


def detail_ratio(before: Street, after: Street) -> float | None:
    """Return the fine detail of the backdrop in the hole, against that of the backdrop around."""
    old, labels = (
        resize(plane, size_of(after.photo)) for plane in (before.instances, after.labels)
    )
    levels, hole = grey(after.photo), np.isin(old, after.record.objects)
    detail, backdrop = abs(levels - blurred(levels, 1.5)), dilated(BACKDROP[labels], -2)
    untouched = (before.photo == after.photo).all(axis=2)
    around = dilated(hole, 8 + hole.sum() ** 0.5 / 2) & untouched & backdrop
    if min((hole & backdrop).sum(), around.sum()) < 100:
        return None
    return float(detail[hole & backdrop].mean() / detail[around].mean())


def panel(before: Street, after: Street, number: int) -> np.ndarray:
    record = after.record
    box = in_photo(enclosing(*filter(None, (record.source_box, record.target_box))), after)
    at = view_of(box, after.photo, PANEL)
    pair = np.hstack([resize(street.photo[at], PANEL) for street in (before, after)])
    cv2.putText(
        pair, f"{number} {record.op}", (2, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 0)
    )
    return np.pad(pair, ((0, 3), (0, 6), (0, 0)))


def is_exposed(after: Street, kind: str) -> bool:
    """Say whether the removed object's box is free of others that a detector could take for it."""
    x0, y0, x1, y1 = after.record.source_box
    for left, top, right, bottom in (one.box for one in after.objects if one.kind == kind):
        shared = max(min(x1, right) - max(x0, left), 0) * max(min(y1, bottom) - max(y0, top), 0)
        if shared > (x1 - x0) * (y1 - y0) / 3:
            return False
    return True


def verdicts(confidence: Callable, before: Street, after: Street) -> Iterator[tuple[str, bool]]:
    """Yield the groups that an edit counts in, each with whether the detector finds the object."""
    record = after.record
    kind = cityscapes().classes[record.objects[0] // 1000]
    if record.op == "remove":
        found = confidence(after.photo, kind, in_photo(record.source_box, after)) >= 0.5
        yield "removed, at 0.5", found
        if is_exposed(after, kind):
            yield "removed with none of their class left in the box, at 0.5", found
        return
    found = confidence(after.photo, kind, in_photo(record.target_box, after)) >= 0.9
    yield f"{'added' if record.donor else 'moved'}, at 0.9", found
    if not record.donor:
        found = confidence(before.photo, kind, in_photo(record.source_box, after)) >= 0.9
        yield "moved, in the untouched photo, at 0.9", found


def measure_edits(frames: Frames, options: argparse.Namespace) -> None:
    confidence = runpy.run_path(options.detector)["confidence"] if options.detector else None
    details, panels, groups = [], [], defaultdict(list)
    for number, (before, after) in enumerate(islice(frames.edits(), options.count or 300)):
        if after.record.op == "remove" and (ratio := detail_ratio(before, after)):
            details.append(ratio)
        if options.sheets:
            panels.append(panel(before, after, number))
        for group, found in verdicts(confidence, before, after) if confidence else ():
            groups[group].append(found)
    print(f"Fine detail in {len(details)} holes: median {np.median(details):.2f} of that around")
    for group, found in groups.items():
        print(f"Found of those {group}: {sum(found)} of {len(found)} ({np.mean(found):.1%})")
    for first in range(0, len(panels), 8):
        sheet = (panels[first : first + 8] + [0 * panels[0]] * 7)[:8]
        rows = [np.hstack(sheet[left : left + 2]) for left in range(0, 8, 2)]
        options.sheets.mkdir(parents=True, exist_ok=True)
        (options.sheets / f"{first // 8:02}.png").write_bytes(encode_png(np.vstack(rows)))


def known_holes(frames: Frames) -> Iterator[tuple[Street, int, np.ndarray]]:
    """Yield a street with a blank object on real backdrop, its id, and the true photo."""
    for street in frames.shuffled():
        seed, kind = int(frames.random.integers(2**31)), str(frames.random.choice(KINDS))
        with suppress(Refusal):
            added = Street(street.instances, library=frames.library, seed=seed).add(kind)
            (instance,) = added.record.objects
            if BACKDROP[street.labels[added.instances == instance]].mean() > 0.95:
                ids = resize(added.instances, size_of(street.photo))
                yield (
                    Street(ids, street.photo * (ids != instance)[..., None]),
                    instance,
                    street.photo,
                )


def dino_distance() -> Callable[[np.ndarray, np.ndarray, np.ndarray], float]:
    """Return a function for the mean cosine distance of two photos' DINOv2 tokens in a hole."""
    import torch
    from transformers import Dinov2Model

    model = Dinov2Model.from_pretrained("facebook/dinov2-small").eval()

    @torch.inference_mode()
    def distance(photo: np.ndarray, truth: np.ndarray, hole: np.ndarray) -> float:
        at = view_of(bounding_box(hole), truth, (128, 128))
        crops = np.stack([resize(image[at], (224, 224)) for image in (photo, truth)]) / 255
        pixels = torch.tensor((crops - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).float()
        ours, theirs = model(pixels.permute(0, 3, 1, 2)).last_hidden_state[:, 1:]
        weights = cv2.resize(hole[at].astype(np.float32), (16, 16), interpolation=cv2.INTER_AREA)
        return float(np.average(1 - torch.cosine_similarity(ours, theirs), weights=weights.ravel()))

    return distance


def our_fill(street: Street, instance: int, hole: np.ndarray) -> np.ndarray:
    """Fill the labels and then the photo, in the hole alone, where `remove` also takes a shadow."""
    scene = without(street.scene, find_thing("remove", street.scene, instance))
    return inpaint(LabelledPhoto(street.photo, scene), hole, np.random.default_rng(0))


def measure_fills(frames: Frames, options: argparse.Namespace) -> None:
    from patchmatch_cython import inpaint_pyramid

    def cropped(photo: np.ndarray, hole: np.ndarray) -> np.ndarray:
        """Give it the hole's surroundings alone, since its time grows with the whole picture."""
        at, filled = view_of(bounding_box(dilated(hole, 24)), hole, (128, 128)), photo.copy()
        filled[at] = inpaint_pyramid(filled[at].copy(), hole[at], seed=0)
        return filled

    distance, results = dino_distance(), defaultdict(list)
    for street, instance, truth in islice(known_holes(frames), 1 + (options.count or 100)):
        photo, hole = street.photo.copy(), street.instances == instance
        methods = {
            "ours": partial(our_fill, street, instance, hole),
            "cv2.inpaint": partial(cv2.inpaint, photo, hole.view(np.uint8), 3, cv2.INPAINT_TELEA),
            "patchmatch-cython, whole photo": partial(inpaint_pyramid, photo, hole, seed=0),
            "patchmatch-cython, cropped": partial(cropped, photo, hole),
        }
        for name, method in methods.items():
            with stopwatch() as elapsed:
                filled = method()
            results[name].append((distance(filled, truth, hole), elapsed.cpu_seconds))
    ours = np.array(results["ours"])[1:, 0]
    for name, pairs in results.items():
        distances, seconds = np.array(pairs)[1:].T  # the first call loads compiled code
        print(
            f"{name}: distance {distances.mean():.3f}, further than ours in "
            f"{(distances > ours).sum()} of {len(ours)}; {seconds.mean():.3f} CPU s"
        )


def measure_moves(frames: Frames, options: argparse.Namespace) -> None:
    outcomes: Counter[str] = Counter()
    crowded = (street for street in frames.shuffled() if len(street.objects) >= CROWDED)
    for street in islice(crowded, options.count or 100):
        objects = [one for one in street.objects if one.kind in KINDS]
        for one in sorted(objects, key=lambda one: -one.area)[:3]:
            for move in (street.pull, street.push):
                try:
                    move(one.id)
                    outcomes["allowed"] += 1
                except Refusal as refusal:
                    outcomes[" ".join(str(refusal).split()[2:6])] += 1
    for outcome, count in outcomes.most_common():
        print(f"{count} of {outcomes.total()} ({count / outcomes.total():.0%}): {outcome}")


MEASURES = {
    "edits": measure_edits,
    "fills": measure_fills,
    "moves": measure_moves,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("root")
    parser.add_argument("measure", choices=MEASURES)
    parser.add_argument("--count", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--detector")
    parser.add_argument("--sheets", type=Path)
    parser.add_argument("--frames", help="Measure on the frames here, in place of ROOT's val.")
    options = parser.parse_args()
    cv2.setNumThreads(0)

    def with_photos(root: str, folder: str = "") -> list[FrameFiles]:
        found = find_frames(root).values()
        return [f for f in found if f.photo and (not folder or folder in f.instances.place.parts)]

    library = Library(with_photos(options.root, "train"), workers=1)
    files = with_photos(options.frames) if options.frames else with_photos(options.root, "val")
    if not files:
        parser.error("there is no frame with a photo to measure on")
    MEASURES[options.measure](Frames(files, library, options.seed), options)


if __name__ == "__main__":
    main()
