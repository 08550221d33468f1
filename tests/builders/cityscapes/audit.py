"""Check a 512x256 build against the rules for edits, sharing no code with the builder.

It reads the tars and the original instance maps itself, and understands the instructions with a
parser of its own. For a whole build: python -m tests.builders.cityscapes.audit ROOT SHARDS
"""

import io
import json
import sys
import tarfile
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from tests.builders.cityscapes.listener import Seen, adds_there, meant

WIDTH, HEIGHT = 512, 256
LABELS = {"person": 24, "rider": 25, "car": 26, "truck": 27, "bus": 28, "caravan": 29}
LABELS |= {"trailer": 30, "train": 31, "motorcycle": 32, "bicycle": 33}
METRES = {24: 1.7, 25: 1.75, 26: 1.5, 27: 3, 28: 3.1, 29: 2.7, 30: 1.8, 31: 3.5, 32: 1.2, 33: 1.1}
SUPPORT = dict.fromkeys(range(25, 33), (7, 9)) | {24: (7, 8), 31: (7, 10), 33: (7, 8, 9)}
GROUND = (6, 7, 8, 9, 10, 22)
BACKDROP = (*GROUND, 11, 12, 13, 14, 15, 16, 21, 23)
CAMERA_HEIGHT = 1.22


@dataclass
class Triple:
    split: str
    source: np.ndarray
    target: np.ndarray
    mask: np.ndarray
    text: str
    meta: dict
    extra: dict

    @property
    def label(self):
        return LABELS[self.meta["object"]]

    @property
    def labels(self):
        return (25, 32, 33) if self.label == 25 else (self.label,)

    def placed(self):
        """The picture with the object, the one without, and the box, wherever it was put."""
        if self.meta["op"] != "add" and self.meta["origin"] == "pasted":
            yield self.source, self.target, self.meta["source_box"]
        if self.meta["op"] != "remove":
            yield self.target, self.source, self.meta["target_box"]


def triples(build):
    for path in sorted(Path(build).glob("*/*.tar")):
        with tarfile.open(path) as tar:
            for _, members in groupby(tar, lambda member: member.name.split(".")[0]):
                data = {m.name.split(".")[1]: tar.extractfile(m).read() for m in members}
                maps = (Image.open(io.BytesIO(data[name])) for name in ("source", "target", "mask"))
                meta, text = json.loads(data["json"]), data["instruction"].decode()
                extra = json.loads(meta["extra"])
                yield Triple(path.parent.name, *map(np.asarray, maps), text, meta, extra)


def box_of(mask):
    rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
    return columns[0], rows[0], columns[-1] + 1, rows[-1] + 1


def inside(box):
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[box[1] : box[3], box[0] : box[2]] = True
    return mask


def around(mask):
    return ndimage.maximum_filter(mask, 3) & ~mask


class Original:
    """A frame as the dataset has it. `parts` numbers its objects, crowds and poles."""

    def __init__(self, path):
        self.ids = np.asarray(Image.open(path).resize((WIDTH, HEIGHT), Image.Resampling.NEAREST))
        self.labels = np.where(self.ids >= 1000, self.ids // 1000, self.ids)
        self.parts, self.objects = np.zeros(self.ids.shape, int), {}
        for value in np.unique(self.ids[(self.ids >= 24) | (self.ids == 17)]).tolist():
            mask = self.ids == value
            pieces, count = (mask, 1) if value >= 1000 else ndimage.label(mask, np.ones((3, 3)))
            for piece in range(1, count + 1):
                number, mask = len(self.objects) + 1, pieces == piece
                self.parts[mask] = number
                label = value // 1000 or value
                self.objects[number] = Seen(label, box_of(mask), crowd=24 <= value < 1000)
        for number, seen in self.objects.items():
            if seen.label == 25:  # a rider is as near as the wheels beneath
                near = self.parts[around(self.parts == number) & (self.labels >= 32)]
                if len(near):
                    seen.foot = max(seen.foot, self.objects[np.bincount(near).argmax()].foot)

    def stands(self, seen):
        x0, _, x1, y1 = seen.box
        return y1 < HEIGHT and np.isin(self.labels[y1, x0:x1], GROUND).mean() > 0.9

    def horizon(self):
        rows = [
            o.box[3] - (o.box[3] - o.box[1]) * CAMERA_HEIGHT / METRES[o.label]
            for o in self.objects.values()
            if o.label in (24, 26) and not o.crowd and o.box[3] - o.box[1] > 12 and self.stands(o)
            if 10 < o.box[0] < o.box[2] < WIDTH - 10
        ]
        return np.median(rows) if len(rows) >= 3 else None


class Audit:
    """Each `check_` method says whether a triple keeps one rule."""

    def __init__(self, root):
        paths = {p.name.split("_gtFine")[0]: p for p in Path(root).rglob("*_instanceIds.png")}
        self.original = lru_cache(64)(lambda scene: Original(paths[scene]))

    def broken(self, t):
        frame = self.original(t.meta["scene"])
        checks = [name for name in dir(self) if name.startswith("check_")]
        return [name.removeprefix("check_") for name in checks if not getattr(self, name)(t, frame)]

    def check_border_and_ego(self, t, frame):
        fixed = np.isin(frame.labels, (1, 2, 3))
        return all(
            (picture[fixed] == frame.labels[fixed]).all() for picture in (t.source, t.target)
        )

    def check_mask_and_boxes(self, t, frame):
        changed = t.source != t.target
        boxes = inside(t.meta["source_box"]) | inside(t.meta["target_box"])
        exact = ((t.mask > 0) == changed).all() and not (changed & ~boxes).any()
        return exact and changed.sum() >= 100

    def check_origin(self, t, frame):
        foreign = t.source != frame.labels
        for bystander in t.extra.get("bystanders", []):
            foreign &= ~inside(bystander["box"])
        return foreign.any() == (t.meta["origin"] == "pasted" and t.meta["op"] != "add")

    def check_size(self, t, frame):
        """A pasted object is about as tall as the frame's own objects say that it should be."""
        box = t.meta["target_box" if t.meta["op"] == "add" else "source_box"]
        if t.meta["origin"] == "native" or box[1] < 12 or (horizon := frame.horizon()) is None:
            return True
        drop = (box[3] - box[1]) * CAMERA_HEIGHT / METRES[t.label]
        return abs(box[3] - drop - horizon) <= 0.25 * drop + 5

    def check_motion(self, t, frame):
        if t.meta["op"] not in ("pull", "push"):
            return True
        far, near = (t.meta["source_box"], t.meta["target_box"])[
            :: 1 if t.meta["op"] == "pull" else -1
        ]
        horizon = t.extra["horizon"] * HEIGHT
        along_ground = abs(near[3] - horizon - 1.5 * (far[3] - horizon)) <= 3
        growth = (near[3] - near[1]) / (far[3] - far[1])
        return along_ground and near[3] > far[3] and (1 if near[1] < 12 else 1.3) < growth < 1.7

    def check_support(self, t, frame):
        for picture, _, (x0, _, x1, y1) in t.placed():
            feet = np.isin(picture[y1 - 2 : y1, x0:x1], t.labels).any(axis=0)
            beneath = picture[y1, x0:x1][feet]
            beneath = beneath[np.isin(beneath, BACKDROP)]
            if len(beneath) and np.isin(beneath, SUPPORT[t.label]).mean() < 0.5:
                return False
        return True

    def check_rider_keeps_mount(self, t, frame):
        crops = [picture[b[1] : b[3], b[0] : b[2]] for picture, _, b in t.placed()]
        if t.meta["op"] == "remove":
            crops.append(t.source[t.mask > 0])
        return t.label != 25 or all(25 in c and np.isin(c, (32, 33)).any() for c in crops)

    def check_footprint(self, t, frame):
        """No other object stands in the same columns at the same distance."""
        others = [o for o in self._others(t, frame) if o.label != 17 and frame.stands(o)]
        for _, _, (x0, _, x1, y1) in t.placed():
            level = 0.02 * (y1 - t.extra["horizon"] * HEIGHT)
            for other in others:
                shared = min(x1, other.box[2]) - max(x0, other.box[0])
                if shared > 2 and abs(other.box[3] - y1) <= level:
                    return False
        return True

    def check_behind_nearer(self, t, frame):
        own = self._own_parts(t, frame)
        for picture, _, box in t.placed():
            drawn = inside(box) & np.isin(picture, t.labels) & (picture != frame.labels)
            for bystander in t.extra.get("bystanders", []):
                drawn &= ~inside(bystander["box"])
            if own:  # the fill completes what the object hid
                drawn &= ~np.isin(frame.parts, own)
            for number in np.unique(frame.parts[drawn]):
                if number and frame.objects[number].box[3] > box[3] + 1:
                    return False
        return True

    def check_before_farther(self, t, frame):
        """Nothing that stands further off shows through the middle of a vehicle."""
        for picture, _, (x0, y0, x1, y1) in t.placed() if 26 <= t.label <= 31 else ():
            dx, dy = (x1 - x0) // 3, (y1 - y0) // 3
            core = inside((x0 + dx, y0 + dy, x1 - dx, y1 - dy))
            showing = frame.parts[core & (picture != t.label) & (picture == frame.labels)]
            for seen in (frame.objects[number] for number in np.unique(showing) if number):
                if seen.box[3] < y1 - 2 and frame.stands(seen):
                    return False
        return True

    def check_whole_donor(self, t, frame):
        if t.meta["origin"] == "native":
            return True
        scene, instance = t.extra["donor"].split("#")
        return self._is_whole(scene, int(instance)) and int(instance) // 1000 == t.label

    def check_viewpoint(self, t, frame):
        if t.meta["origin"] == "native" or t.label == 24:
            return True
        scene, instance = t.extra["donor"].split("#")
        there = box_of(self.original(scene).ids == int(instance))
        here = t.meta["target_box" if t.meta["op"] == "add" else "source_box"]
        offsets = [abs((box[0] + box[2]) / 2 / WIDTH - 0.5) for box in (here, there)]
        return abs(offsets[0] - offsets[1]) < 0.17

    def check_fill(self, t, frame):
        """The object is gone, and its outline does not show in the backdrop."""
        if not (own := self._own_parts(t, frame)):
            return True
        moved = inside(t.meta["target_box"])
        hole = np.isin(frame.parts, own) & (t.source == frame.labels)
        if t.meta["op"] == "remove" and (t.target[hole] == t.source[hole]).mean() > 0.5:
            return False
        backdrop = np.isin(t.target, BACKDROP) & ~moved
        edges = ghosts = 0
        for a, b in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
            edge = (hole[a] != hole[b]) & backdrop[a] & backdrop[b]
            edges, ghosts = edges + edge.sum(), ghosts + (edge & (t.target[a] != t.target[b])).sum()
        return ghosts <= 0.2 * edges + 8

    def check_instruction(self, t, frame):
        horizon = t.extra["horizon"] * HEIGHT
        if t.meta["op"] == "add":
            return adds_there(t.text, Seen(t.label, t.meta["target_box"]), horizon)
        subject = Seen(t.label, t.meta["source_box"])
        return meant(t.text, [subject, *self._others(t, frame)], horizon) == [subject]

    def _own_parts(self, t, frame):
        """The instances that make up an edited native object: those that its box bounds."""
        if t.meta["origin"] != "native":
            return []
        x0, y0, x1, y1 = box = t.meta["source_box"]
        within = {
            number: o
            for number, o in frame.objects.items()
            if o.label in t.labels
            and not o.crowd
            and min(o.box[0] - x0, o.box[1] - y0, x1 - o.box[2], y1 - o.box[3]) >= 0
        }
        sizes = np.bincount(frame.parts[inside(box)], minlength=len(frame.objects) + 1)
        groups = [(25,), (32, 33)] if t.label == 25 else [t.labels]
        alike = ([n for n, o in within.items() if o.label in group] for group in groups)
        return [max(numbers, key=sizes.__getitem__) for numbers in alike if numbers]

    def _others(self, t, frame):
        """Everything in the source but the edited object, as far as it is still in view."""
        others = [Seen(LABELS[b["object"]], b["box"]) for b in t.extra.get("bystanders", [])]
        pasted = others + [Seen(t.label, t.meta["source_box"])] * (t.meta["origin"] == "pasted")
        in_view = t.source == frame.labels
        for seen in pasted:
            in_view &= ~(inside(seen.box) & (frame.labels == seen.label))
        numbers = set(np.unique(frame.parts[in_view]).tolist()) - {0, *self._own_parts(t, frame)}
        return others + [frame.objects[number] for number in sorted(numbers)]

    def _is_whole(self, scene, instance):
        frame = self.original(scene)
        mask = frame.ids == instance
        ring, foot = around(mask), frame.objects[frame.parts[mask][0]].foot
        mounts = (32, 33) if instance // 1000 == 25 else ()
        touched = [frame.objects[number] for number in frame.parts[ring] if number]
        hidden = sum(o.box[3] > foot and o.label not in mounts for o in touched)
        return not np.isin(frame.labels[ring], (2, 3)).any() and hidden <= 0.06 * ring.sum()


def run(root, build):
    """How many triples there are, how many break any rule, and how many break each."""
    audit, counts = Audit(root), Counter()
    for triple in triples(build):
        broken = audit.broken(triple)
        counts.update(["triples", *broken, *["any"] * bool(broken)])
    return counts


if __name__ == "__main__":
    print(dict(run(*sys.argv[1:])))
