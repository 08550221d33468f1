"""Find the ways to name one object so that no other in the scene could be meant.

Every rule gives the same answer in the mirrored scene, with left and right swapped.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from builders.cityscapes.recipe import Recipe, ReferenceRules
from builders.scene.classes import KINDS, PERSON, RIDER, ObjectKind
from builders.scene.ground import Ground
from builders.scene.scene import Scene, Thing

SIDES = {"left": -1, "right": 1}


@dataclass(frozen=True, slots=True)
class Reference:
    """A reference is a `form` from the wordings, such as `next_to`, with its side or anchor."""

    form: str
    side: str = ""
    anchor: str = ""


def references(scene: Scene, thing: Thing, recipe: Recipe) -> list[Reference]:
    rules, ground = recipe.reference, scene.ground
    rivals = _rivals(scene, thing)
    found = [] if rivals else [Reference("only")]
    found += map(Reference, _by_distance(scene, thing, rivals, recipe))
    bearing = ground.bearing(thing.box)

    if abs(bearing) < rules.side_margin:
        reach = rules.side_margin + rules.rival_margin
        central = [r for r in rivals if _gap_to_middle(ground, r) < reach]
        if not central:
            found.append(Reference("in_centre"))
        elif _is_nearest(ground, thing, central, rules):
            found.append(Reference("nearest_in_centre"))
    for side, sign in SIDES.items():
        if sign * bearing >= rules.side_margin:
            there = [r for r in rivals if _reach(ground, r, sign) > -rules.rival_margin]
            if not there:
                found.append(Reference("on_side", side))
            forms = list(_by_distance(scene, thing, there, recipe))
            if any(
                sign * ground.bearing(r.box) < rules.side_margin and r.foot > thing.foot
                for r in there
            ):  # a count must not hang on one that is hardly on that side
                forms = [form for form in forms if form != "second_nearest"]
            found += [Reference(f"{form}_on_side", side) for form in forms]
        outer = [r for r in rivals if not _is_beyond(ground, thing, r, sign, rules)]
        if rivals and not outer and sign * bearing > -rules.side_margin:
            found.append(Reference("outermost", side))
        elif (
            len(outer) == 1 < len(rivals)
            and _counts_before(scene, outer[0], thing, recipe)
            and _is_beyond(ground, outer[0], thing, sign, rules)
        ):
            found.append(Reference("second_outermost", side))

    kinds = Counter(other.kind_name for other in scene.things.values())
    for anchor in scene.things.values():
        if kinds[anchor.kind_name] == 1 and _is_landmark(scene, anchor, thing, recipe):
            found += _by_relation(ground, thing, anchor, rivals, rules)
    return found


def _could_be_called(other: ObjectKind, kind: ObjectKind) -> bool:
    """A cyclist is a person, and has a bicycle. A rider with no mount in view may be either."""
    if kind.labels == (PERSON,):
        return other.labels[0] in (PERSON, RIDER)
    return kind.labels[0] in other.labels


def _rivals(scene: Scene, thing: Thing) -> list[Thing]:
    alike = {name for name, kind in KINDS.items() if _could_be_called(kind, thing.kind)}
    return [t for t in scene.things.values() if t.kind_name in alike and t.number != thing.number]


def _reach(ground: Ground, thing: Thing, sign: int) -> float:
    """Return how far to one side a thing is. Any member of a crowd might be at its very end."""
    spread = (thing.box[2] - thing.box[0]) / 2 / ground.width if thing.crowd else 0
    return sign * ground.bearing(thing.box) + spread


def _gap_to_middle(ground: Ground, thing: Thing) -> float:
    return max(thing.box[0] / ground.width - 0.5, 0.5 - thing.box[2] / ground.width)


def _is_beyond(ground: Ground, a: Thing, b: Thing, sign: int, rules: ReferenceRules) -> bool:
    """Say whether `a` is clearly further to one side than `b`, by its middle and its outer edge."""
    edge = 2 if sign > 0 else 0
    lead = -_reach(ground, a, -sign) - _reach(ground, b, sign)
    return lead >= rules.rival_margin and sign * (a.box[edge] - b.box[edge]) > 0


def _is_nearer(ground: Ground, a: Thing, b: Thing, rules: ReferenceRules) -> bool:
    """Say whether `a` at its lowest visible row is clearly nearer than `b` at its guessed one."""
    return ground.distance(a.box[3]) * rules.distance_ratio <= ground.distance(b.foot)


def _is_nearest(ground: Ground, thing: Thing, rivals: list[Thing], rules: ReferenceRules) -> bool:
    return all(_is_nearer(ground, thing, rival, rules) for rival in rivals)


def _by_distance(scene: Scene, thing: Thing, rivals: list[Thing], recipe: Recipe) -> Iterator[str]:
    rules, ground = recipe.reference, scene.ground
    distance = ground.distance(thing.foot)
    nearer = [rival for rival in rivals if not _is_nearer(ground, thing, rival, rules)]
    if not nearer:
        yield "nearest"
        if distance <= rules.near_m and all(ground.distance(r.foot) > rules.far_m for r in rivals):
            yield "near"
    if any(rival.crowd or not _is_nearer(ground, rival, thing, rules) for rival in nearer):
        return
    if nearer and len(nearer) == len(rivals):
        yield "farthest"
    elif len(nearer) == 1 and _counts_before(scene, nearer[0], thing, recipe):
        yield "second_nearest"
    if distance >= rules.far_m and all(ground.distance(r.box[3]) < rules.near_m for r in rivals):
        yield "far"


def _is_countable(scene: Scene, thing: Thing, recipe: Recipe) -> bool:
    """Say whether a person would notice the thing as one object."""
    return not thing.crowd and thing.area >= recipe.reference.min_counted_area * scene.labels.size


def _counts_before(scene: Scene, first: Thing, second: Thing, recipe: Recipe) -> bool:
    """Not everyone would count a cyclist on the way to "the second person"."""
    return first.kind is second.kind and _is_countable(scene, first, recipe)


def _is_landmark(scene: Scene, anchor: Thing, thing: Thing, recipe: Recipe) -> bool:
    """Say whether an anchor such as "the bus" is plain to see, and the only one."""
    return (
        _is_countable(scene, anchor, recipe)
        and anchor.number != thing.number
        and bool(anchor.kind.surfaces)
        and not _could_be_called(anchor.kind, thing.kind)
        and not _rivals(scene, anchor)
    )


def _by_relation(
    ground: Ground, thing: Thing, anchor: Thing, rivals: list[Thing], rules: ReferenceRules
) -> Iterator[Reference]:
    def gap(other: Thing) -> float:
        return max(other.box[0] - anchor.box[2], anchor.box[0] - other.box[2], 0)

    near, far = sorted(ground.distance(t.foot) for t in (thing, anchor))
    if far > near * rules.distance_ratio**2:
        return
    beside = gap(thing) <= rules.next_to_m * ground.pixels_per_metre(thing.foot)
    clear = 2 * gap(thing) + rules.rival_margin * ground.width
    if beside and far <= near * rules.distance_ratio and all(gap(r) > clear for r in rivals):
        yield Reference("next_to", anchor=anchor.kind_name)
    for side, sign in SIDES.items():
        if _is_beyond(ground, thing, anchor, sign, rules) and all(
            _is_beyond(ground, anchor, rival, sign, rules) for rival in rivals
        ):
            yield Reference("side_of", side, anchor.kind_name)
