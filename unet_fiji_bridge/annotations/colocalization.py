"""Points of two classes that mark one cell become a point of a third class (Falk et al. 2019)."""

import re
import unicodedata
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unet_fiji_bridge.annotations.nearness import pairs_within, spacing_px
from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.labels import Example, Points

_DISTANCE = re.compile(r"(\d*\.?\d+)\s*(px|[uµμ]m)?")


class Rule(NamedTuple):
    first: str
    second: str
    both: str
    distance: float
    in_um: bool


def parse_rule(rule: str) -> Rule:
    """
    >>> parse_rule("red,green,both,2um")
    Rule(first='red', second='green', both='both', distance=2.0, in_um=True)
    """
    *names, tail = (part.strip() for part in unicodedata.normalize("NFC", str(rule)).split(","))
    distance = _DISTANCE.fullmatch(tail)
    if len(names) != 3 or not all(names) or not distance or not float(distance[1]):
        raise InputError(
            "--colocalize takes two classes, the class that they form together, and a distance above 0 in "
            f"pixels or µm: red,green,both,3 or red,green,both,1.5um. Got {rule}."
        )
    first, second, both = names
    if len(set(names)) < 3:
        raise InputError(f"--colocalize needs three different classes, as in red,green,both,3. Got {rule}.")
    if "#" in both or both.lower() == "ignore":
        raise InputError(f"--colocalize cannot name a class {both}: that has another meaning in ROI names.")
    return Rule(first, second, both, float(distance[1]), distance[2] not in (None, "px"))


def colocalized(examples: list[Example], rule: str) -> list[Example]:
    """With the rule "A,B,C,3", a point of A and one of B closer than 3 pixels become one of C, midway.

    The nearest pairs go first, and no point is used twice. C is added to the classes if it is new.
    """
    parsed, names = parse_rule(rule), examples[0].labels.class_names
    if unknown := [name for name in (parsed.first, parsed.second) if name not in names]:
        raise InputError(
            f"--colocalize names the class {unknown[0]}, but the annotations have {listing(names)}. "
            "Spell it as the ROIs are named."
        )
    if not any(len(example.labels.points) for example in examples):
        raise InputError(
            f"--colocalize joins points, and there are none in {listing([e.image.name for e in examples])}. "
            "Mark the cells with the multi-point tool."
        )
    names = tuple(dict.fromkeys([*names, parsed.both]))
    joined = [
        replace(e, labels=replace(e.labels, class_names=names, points=_joined(e, parsed, names)))
        for e in examples
    ]
    pairs = sum(
        len(old.labels.points) - len(new.labels.points) for old, new in zip(examples, joined, strict=True)
    )
    say(f"Pairs of {parsed.first} and {parsed.second} points that become {parsed.both}: {pairs}.")
    return joined


def _joined(example: Example, rule: Rule, names: tuple[str, ...]) -> Points:
    points = example.labels.points
    first, second = (np.flatnonzero(points.classes == names.index(name) + 1) for name in rule[:2])
    places = np.column_stack([points.frames, points.positions_px])
    places = places * spacing_px(example.image, example.labels.dims)
    distance_px = _distance_px(example, rule)
    rows, columns, distances = pairs_within(places[first], places[second], distance_px)

    positions, classes = points.positions_px.copy(), points.classes.copy()
    free, kept = np.ones((2, len(points)), bool)
    for at in np.lexsort((columns, rows, distances)):
        one, other = first[rows[at]], second[columns[at]]
        if distances[at] < distance_px and free[one] and free[other]:
            free[one] = free[other] = kept[other] = False
            positions[one] = (positions[one] + positions[other]) / 2
            classes[one] = names.index(rule.both) + 1
    return Points(points.frames[kept], positions[kept], classes[kept])


def _distance_px(example: Example, rule: Rule) -> float:
    if not rule.in_um:
        return rule.distance
    z_um, _, x_um = example.image.voxel_size_um
    if not x_um or (example.labels.dims == 3 and not z_um):
        raise InputError(
            f"--colocalize has a distance in µm, but the {'z step' if x_um else 'pixel size'} of "
            f"{example.image.name} is unknown. Give --pixel-size, or the distance in pixels."
        )
    return rule.distance / x_um
