"""The label space of COCO-Stuff (Caesar et al., 2018)."""

from functools import cache

from shards.labels import LabelSpace

UNLABELLED = 182
"""Our id for the 255 of the official maps. Every other id is theirs: `category_id` less one."""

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
"""Walks the 216 colours of a cube without repeats, so that related classes look unlike."""


@cache
def coco_stuff() -> LabelSpace:
    """COCO-Stuff has no colours of its own. Ours lie far enough apart to survive a JPEG."""
    cube = [(red, green, blue) for red in _LEVELS for green in _LEVELS for blue in _LEVELS]
    colours = [cube[(number + 1) * _STRIDE % len(cube)] for number in range(UNLABELLED)]
    classes = tuple(name.replace("_", " ") for name in _CLASSES.split())
    return LabelSpace(name="coco-stuff", classes=classes, colours=(*colours, (0, 0, 0)))
