"""Label spaces, which give each id a class and a colour: Cityscapes' and COCO-Stuff's."""

from functools import cache
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from shards.support.errors import InputError
from shards.support.settings import Settings

IDS_PER_CLASS = 1000
"""An instance id is `class * 1000 + index`."""
Channel = Annotated[int, Field(ge=0, le=255)]
UNLABELLED = 182
"""This stands for COCO-Stuff's 255. Every other id is the official `category_id` less one."""
_CLASSES = """
person bicycle car motorcycle airplane bus train truck boat traffic_light fire_hydrant street_sign
stop_sign parking_meter bench bird cat dog horse sheep cow elephant bear zebra giraffe hat backpack
umbrella shoe eye_glasses handbag tie suitcase frisbee skis snowboard sports_ball kite baseball_bat
baseball_glove skateboard surfboard tennis_racket bottle plate wine_glass cup fork knife spoon bowl
banana apple sandwich orange broccoli carrot hot_dog pizza donut cake chair couch potted_plant bed
mirror dining_table window desk toilet door tv laptop mouse remote keyboard cell_phone microwave
oven toaster sink refrigerator blender book clock vase scissors teddy_bear hair_drier toothbrush
hair_brush banner blanket branch bridge building-other bush cabinet cage cardboard carpet
ceiling-other ceiling-tile cloth clothes clouds counter cupboard curtain desk-stuff dirt door-stuff
fence floor-marble floor-other floor-stone floor-tile floor-wood flower fog food-other fruit
furniture-other grass gravel ground-other hill house leaves light mat metal mirror-stuff moss
mountain mud napkin net paper pavement pillow plant-other plastic platform playingfield railing
railroad river road rock roof rug salad sand sea shelf sky-other skyscraper snow solid-other stairs
stone straw structural-other table tent textile-other towel tree vegetable wall-brick wall-concrete
wall-other wall-panel wall-stone wall-tile wall-wood water-other waterdrops window-blind
window-other wood unlabeled
"""
_LEVELS = (30, 75, 120, 165, 210, 255)
_STRIDE = 97
"""This step visits the 216 colours of a cube without repeats, so related classes look unlike."""


class LabelSpace(Settings):
    name: str
    classes: tuple[str, ...] = Field(min_length=1, max_length=256)
    colours: tuple[tuple[Channel, Channel, Channel], ...]

    @model_validator(mode="after")
    def _one_colour_each(self) -> Self:
        if len(self.colours) != len(self.classes):
            raise ValueError("each class needs one colour")
        return self

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def palette(self) -> np.ndarray:
        """Return the colours as (classes, 3) uint8."""
        return np.frombuffer(_palette_bytes(self.colours), np.uint8).reshape(-1, 3)

    def paint(self, labels: np.ndarray) -> np.ndarray:
        """Return the RGB picture of a label map."""
        return self.palette.take(labels, axis=0)

    def check(self, labels: np.ndarray, origin: object) -> None:
        if (highest := int(labels.max())) >= len(self):
            raise InputError(
                f"{origin} holds label id {highest}, but {self.name} ids run from 0 to "
                f"{len(self) - 1}. Convert it to those."
            )


def class_ids(values: np.ndarray) -> np.ndarray:
    """Turn instance ids into label ids of the same type. Label ids stay as they are."""
    if values.dtype == np.uint8:
        return values
    return np.where(values >= IDS_PER_CLASS, values // IDS_PER_CLASS, values)


@cache
def _palette_bytes(colours: tuple[tuple[int, int, int], ...]) -> bytes:
    return np.array(colours, np.uint8).tobytes()


@cache
def cityscapes() -> LabelSpace:
    """Return Cityscapes' 34 label ids. The licence plate, id -1, is never drawn in a map."""
    from cityscapesscripts.helpers.labels import labels

    drawn = [label for label in labels if label.id >= 0]
    return LabelSpace(
        name="cityscapes",
        classes=tuple(label.name for label in drawn),
        colours=tuple(label.color for label in drawn),
    )


@cache
def coco_stuff() -> LabelSpace:
    """Return COCO-Stuff's classes, in colours of ours that are far enough apart to survive JPEG."""
    cube = [(red, green, blue) for red in _LEVELS for green in _LEVELS for blue in _LEVELS]
    colours = [cube[(number + 1) * _STRIDE % len(cube)] for number in range(UNLABELLED)]
    classes = tuple(name.replace("_", " ") for name in _CLASSES.split())
    return LabelSpace(name="coco-stuff", classes=classes, colours=(*colours, (0, 0, 0)))


def kind_of_images(space: LabelSpace | None) -> str:
    return f"{space.name} label maps" if space else "RGB images"
