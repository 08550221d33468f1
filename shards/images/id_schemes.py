"""Tell which scheme of ids a map's bare numbers are in. Label ids and train ids are read.

Nothing in a grey PNG names its scheme, so a street is known by its layout: road and cars below,
and buildings, vegetation and sky above.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from shards.labels import UNLABELLED, LabelSpace, cityscapes, coco_stuff
from shards.support.errors import InputError

IGNORED = 255
TRAIN_CLASSES = 19
"""Some tools also use this number, and not 255, for what is ignored."""
VOID, GROUND = [0, 1, 2, 3, 4, 5, IGNORED], [6, 7, 8, 9, 22]
"""These are label ids. The ground is bare ground, road, pavement, parking and terrain."""
LABEL_IDS, TRAIN_IDS = "Cityscapes' label ids", "Cityscapes' train ids"
CATEGORY_IDS = "Cityscapes' category ids"
STREET_IDS = {
    LABEL_IDS: (254, 7, 26, 11, 21, 23),
    TRAIN_IDS: (254, 0, 13, 2, 8, 10),
    CATEGORY_IDS: (7, 1, 7, 2, 4, 5),
    "train ids counted from 1, or CARLA's tags": (28, 1, 14, 3, 9, 11),
    "CARLA's older tags": (22, 7, 10, 1, 9, 13),
    "CamVid's ids": (11, 3, 8, 1, 5, 0),
    "ADE20K's ids": (149, 6, 20, 1, 4, 2),
    "ADE20K's ids counted from 1": (150, 7, 21, 2, 5, 3),
    "Mapillary Vistas' ids": (65, 13, 55, 17, 30, 27),
    "COCO-Stuff's ids": (181, 148, 2, 95, 168, 156),
}
"""Each scheme gives its highest id, and its ids of road, car, building, vegetation and sky."""
MIN_FIT, MIN_FOREIGN_FIT = 0.2, 0.4
MAX_VOID_SHARE, MIN_GROUND_SHARE = 1 / 3, 0.05
SCENE_CLASSES = 6
"""A map with fewer classes may be a sketch, and need not look like a street."""
JUDGED_ROWS = 16
"""A map with fewer rows shows no layout. Of a taller one, four times as many are looked at."""


@dataclass(frozen=True, eq=False)
class IdScheme:
    """A scheme translates between a file's values and label ids, in both directions."""

    name: str
    labels: np.ndarray
    """This gives the label id of each of the 256 values."""
    values: np.ndarray
    """This gives the stored value of each label id."""


@cache
def label_ids(space: LabelSpace) -> IdScheme:
    labels, values = np.arange(256, dtype=np.uint8), np.arange(len(space), dtype=np.uint8)
    if space == cityscapes():
        labels[IGNORED] = 0
    elif space == coco_stuff():
        labels[IGNORED], values[UNLABELLED] = UNLABELLED, IGNORED
    return IdScheme(f"{space.name} label ids", labels, values)


@cache
def train_ids() -> IdScheme:
    from cityscapesscripts.helpers.labels import id2label

    values = np.array([id2label[label].trainId for label in range(len(cityscapes()))], np.uint8)
    labels = np.zeros(256, np.uint8)
    labels[values[values != IGNORED]] = np.flatnonzero(values != IGNORED)
    return IdScheme(TRAIN_IDS, labels, values)


def scheme_of(values: np.ndarray, space: LabelSpace, origin: object, name: str = "") -> IdScheme:
    """Return the scheme of an (H, W) uint8 map, or refuse it. The file's `name` settles a doubt."""
    if space == cityscapes():
        name, highest = name.lower(), int(values.max(where=values != IGNORED, initial=0))
        likeliest = likeliest_scheme(values)
        if highest <= TRAIN_CLASSES and (likeliest == TRAIN_IDS or "trainid" in name):
            return train_ids()
        official = "gtfine_" in name and TRAIN_CLASSES < highest < len(space)
        if fault := not official and _fault(values, likeliest, highest):
            raise InputError(
                f"{origin} {fault}. Convert it to Cityscapes' label ids or train ids. If it holds "
                "them already, save it in Cityscapes' colours, or put trainIds in its name."
            )
    space.check(label_ids(space).labels.take(values), origin)
    return label_ids(space)


def likeliest_scheme(values: np.ndarray) -> str | None:
    """Name the scheme in which a map looks most like a street, if it does in any."""
    shares = _shares(values)
    upper, lower = shares
    used = np.flatnonzero(shares[:, :IGNORED].sum(0))
    # The fit is the geometric mean of the two halves' shares that are in their place.
    fits = {
        name: np.sqrt((lower[road] + lower[car] / 2) * upper[above].sum())
        for name, (highest, road, car, *above) in STREET_IDS.items()
        if used.max(initial=0) <= highest
    }
    if CATEGORY_IDS in fits and len(used) >= SCENE_CLASSES:
        return CATEGORY_IDS
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] >= (MIN_FIT if best == TRAIN_IDS else MIN_FOREIGN_FIT) else None


def _fault(values: np.ndarray, likeliest: str | None, highest: int) -> str | None:
    """Say why these cannot be the label ids of a street."""
    if not highest and values.all():
        return f"holds nothing but {IGNORED}, which stands for no class"
    if len(values) < JUDGED_ROWS or likeliest == LABEL_IDS:
        return None
    if likeliest == TRAIN_IDS:
        return f"seems to hold train ids, but also the value {highest}"
    if likeliest:
        return f"seems to hold {likeliest}"
    shares = _shares(values)
    whole, low_ids = shares.mean(0), highest <= TRAIN_CLASSES
    void, ground = whole[VOID].sum(), whole[GROUND].sum()
    scene = np.count_nonzero(whole) >= SCENE_CLASSES
    if void >= MAX_VOID_SHARE and (ground < MIN_GROUND_SHARE or low_ids):
        return f"is no street in label ids: {void:.0%} of it would be void"
    if scene and shares[1, GROUND].sum() < MIN_GROUND_SHARE:
        return "is no street in label ids: it would have next to no ground"
    if scene and low_ids:
        return "is no street in label ids: it would have no sky, plants, people or vehicles"
    return None


def _shares(values: np.ndarray) -> np.ndarray:
    """Return each value's share of the upper half and of the lower half, as (2, 256)."""
    step = max(1, len(values) // (4 * JUDGED_ROWS))
    halves = np.array_split(values[step // 2 :: step, step // 2 :: step], 2)
    shares = [np.bincount(half.ravel(), minlength=256) / max(1, half.size) for half in halves]
    return np.array(shares)


def check_label_ids(labels: np.ndarray, space: LabelSpace, origin: object) -> None:
    """Refuse an array that is given as label ids, but is a street in another scheme."""
    space.check(labels, origin)
    scheme = likeliest_scheme(labels) if space == cityscapes() else None
    if scheme not in (None, LABEL_IDS) and len(labels) >= JUDGED_ROWS:
        raise InputError(
            f"{origin} seems to hold {scheme}, and arrays are label ids. "
            "`timmodel.read_image` reads them from a file of label ids or train ids."
        )
