"""Bringing two labellings to common terms: one list of classes, and points if either has points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unet_fiji_bridge.annotations.masks import number_objects
from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.annotations.wounds import drawn_in
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.objects import objects_of
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import DEFAULT_CLASS, Example, Labels, Points


def classes_used(examples: Sequence[Example]) -> tuple[str, ...]:
    """Those that have an object or a point."""
    used = {
        int(index)
        for example in examples
        for indices in (example.labels.instance_classes, example.labels.points.classes)
        for index in np.unique(indices)
    }
    return tuple(name for index, name in enumerate(examples[0].labels.class_names, 1) if index in used)


def common_classes(true: Sequence[str], found: Sequence[str], finder: str) -> tuple[str, ...]:
    """One class matches one class whatever the names. Several match by name."""
    if len(true) <= 1 and len(found) <= 1:
        names = list(dict.fromkeys([*true, *found]))
        if len(names) == 2 and DEFAULT_CLASS not in names:
            say(f"The annotations' class {names[0]} is compared with the class {names[1]} of {finder}.")
        return (names[0] if names else DEFAULT_CLASS,)
    if true and found and not set(true) & set(found):
        raise InputError(
            f"The annotations have {listing(true)}, but {finder} has {listing(found)}. Give the classes the "
            "same names, or compare without classes with --labels-are instances."
        )
    if missing := [name for name in true if name not in found]:
        say(f"{listing(missing)}: not in {finder}, so every annotated one counts as missed.")
    if extra := [name for name in found if name not in true]:
        say(f"{listing(extra)}: not in the annotations, so every found one counts as false.")
    return tuple(dict.fromkeys([*true, *found]))


def outlining_alike(truths: Sequence[Example], found: Sequence[str]) -> Sequence[Example]:
    """In a wound assay, outlines of the cells say where the wound is, and the other way round."""
    drawn, wanted = drawn_in(truths[0].labels.class_names), drawn_in(found)
    if not drawn or not wanted or drawn == wanted:
        return truths
    say(f"The annotations outline the {drawn}, so what lies outside them counts as the {wanted}.")
    return [replace(truth, labels=_inside_out(truth.labels, found[0])) for truth in truths]


def _inside_out(labels: Labels, name: str) -> Labels:
    outside = (labels.instances == 0) & ~labels.ignore
    instances, values = number_objects(outside.astype(np.int32), labels.dims, split=True)
    return Labels(instances, np.array([0, *values], np.int32), labels.ignore, (name,), labels.dims)


class Terms(NamedTuple):
    class_names: tuple[str, ...]
    """If there is only one, every class counts as that."""
    as_points: bool

    def applied(self, labels: Labels, image: Image) -> Labels:
        labels = labels.in_classes(self.class_names)
        return _as_points(labels, image) if self.as_points and labels.instances.any() else labels


def _as_points(labels: Labels, image: Image) -> Labels:
    own = labels.points
    centroids = Detections.at_centroids(Result(image, objects_of(labels), labels.class_names, labels.dims))
    points = Points(
        np.concatenate([own.frames, centroids.points.frames]),
        np.concatenate([own.positions_px, centroids.points.positions_px]),
        np.concatenate([own.classes, centroids.points.classes]),
    )
    return replace(centroids.to_labels(), points=points, ignore=labels.ignore)
