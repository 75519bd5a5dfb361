"""What was understood, as a short table."""

from collections.abc import Sequence

import numpy as np

from unet_fiji_bridge.annotations.masks import values_in
from unet_fiji_bridge.values.labels import Example


def describe(examples: Sequence[Example]) -> str:
    """Classes, object and point counts and ignored area of examples that share their classes."""
    names, dims = examples[0].labels.class_names, examples[0].labels.dims
    objects, points = np.zeros((2, len(names) + 1), int)
    ignored = pixels = planes = blank_planes = 0
    for labels in (example.labels for example in examples):
        objects += np.bincount(labels.instance_classes[values_in(labels.instances)], minlength=len(objects))
        points += np.bincount(labels.points.classes, minlength=len(points))
        blank = labels.ignore.all(axis=(2, 3))
        ignored, pixels = ignored + int(np.count_nonzero(labels.ignore)), pixels + labels.ignore.size
        planes, blank_planes = planes + blank.size, blank_planes + int(blank.sum())

    subject = examples[0].image.name if len(examples) == 1 else f"{len(examples)} images"
    rows = [("Class", "Objects", "Points"), *zip(names, objects[1:], points[1:], strict=True)]
    width = max(len(name) for name, _, _ in rows)
    table = [
        f"  {name:<{width}} {count:>8}" + (f" {dots:>7}" if points.any() else "")
        for name, count, dots in rows
    ]
    last = f"  Ignored: {ignored} px ({ignored / pixels:.1%})"
    if blank_planes:
        last += f", including {blank_planes} of {planes} planes entirely"
    return "\n".join([f"{subject}, annotated in {dims}D", *table, last])
