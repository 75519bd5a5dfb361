"""From a drawing to labels, by the painter's algorithm: what comes last wins."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations.classes import Clue
from unet_fiji_bridge.annotations.dimensions import Dims, unannotated_planes
from unet_fiji_bridge.annotations.drawing import Drawing
from unet_fiji_bridge.annotations.masks import number_objects
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.fill import fill_all
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.labels import Labels, Points

IGNORED_AROUND_POINT_PX = 4
"""The radius of the ring that the paper ignores around every point."""


@dataclass(frozen=True)
class Reading:
    """What has been decided for the whole set of images."""

    class_names: tuple[str, ...]
    class_of: Mapping[Clue, int]
    dims: Dims
    empty_planes: str | None


def paint(drawing: Drawing, reading: Reading, doubt: Callable[[str], None]) -> Labels:
    """Ids follow the painting order. An object that is wholly covered keeps its id, but has no pixels."""
    grid, mask = drawing.image.grid, drawing.mask
    instances, ignore, classes = np.zeros(grid, np.int32), np.zeros(grid, bool), [0]
    if mask:
        instances, values = number_objects(mask.values, reading.dims, mask.splits)
        class_of_value = {value: reading.class_of[mask.clue(value)] for value in mask.present}
        classes += [class_of_value[value] for value in values]
        ignore = mask.ignore.copy()
    hidden = _paint_shapes(drawing, reading, instances, ignore, classes)
    points = _paint_points(drawing, reading, instances, ignore)
    ignore[unannotated_planes(drawing, ignore, reading.dims, reading.empty_planes, doubt)] = True
    return Labels(
        instances,
        np.array(classes, np.int32),
        ignore,
        reading.class_names,
        reading.dims,
        points,
        hidden,
        from_mask=mask is not None,
    )


def _paint_shapes(
    drawing: Drawing,
    reading: Reading,
    instances: NDArray[np.int32],
    ignore: NDArray[np.bool_],
    classes: list[int],
) -> NDArray[np.int32]:
    """Returns the pixels that were painted over, as `Labels.hidden`."""
    ids: dict[object, int] = {}
    class_of_id = np.pad(classes, (0, len(drawing.shapes)))
    hidden = [np.zeros((0, 5), np.int32)]
    outside = 0
    patches = fill_all((shape.roi for shape in drawing.shapes), drawing.image.grid[2:])
    for at, (shape, patch) in enumerate(zip(drawing.shapes, patches, strict=True)):
        value = 0
        if shape.clue:
            place = (shape.frame, shape.z if reading.dims == 2 else None)
            value = ids.setdefault(
                at if shape.instance is None else (shape.clue, shape.instance, place), len(classes)
            )
            if value == len(classes):
                classes.append(reading.class_of[shape.clue])
                class_of_id[value] = classes[value]
        if patch is None:
            outside += 1
            continue
        window, covered = patch
        under = instances[shape.frame, shape.z, *window]
        rows, columns = np.nonzero(covered & (under != 0))
        if len(rows) and (other := class_of_id[under[rows, columns]] != classes[value]).any():
            y, x = rows + window[0].start, columns + window[1].start
            records = np.broadcast_arrays(shape.frame, shape.z, y, x, under[rows, columns])
            hidden.append(np.column_stack(records)[other].astype(np.int32))
        under[covered] = value
        ignore[shape.frame, shape.z, *window][covered] = not value
    _report_outside(drawing, outside, len(drawing.shapes), "ROIs")
    return np.concatenate(hidden)


def _paint_points(
    drawing: Drawing, reading: Reading, instances: NDArray[np.int32], ignore: NDArray[np.bool_]
) -> Points:
    height, width = drawing.image.grid[2:]
    # A click on the outermost half pixel lies just beyond the last pixel centre.
    inside = [
        point._replace(y=min(max(point.y, 0), height - 1), x=min(max(point.x, 0), width - 1))
        for point in drawing.points
        if -1 < point.y <= height and -1 < point.x <= width
    ]
    _report_outside(drawing, len(drawing.points) - len(inside), len(drawing.points), "points")
    for point in inside:
        if point.clue is None:
            frame, z, *centre = point.pixel
            reach = IGNORED_AROUND_POINT_PX
            y, x = (
                np.arange(max(at - reach, 0), min(at + reach + 1, size))
                for at, size in zip(centre, (height, width), strict=True)
            )
            rows, columns = np.nonzero(np.hypot(y[:, None] - centre[0], x - centre[1]) <= reach)
            instances[frame, z, y[rows], x[columns]] = 0
            ignore[frame, z, y[rows], x[columns]] = True
    found = [(point, reading.class_of[point.clue]) for point in inside if point.clue]
    for point, _ in found:
        ignore[point.pixel] = False
    return Points(
        np.array([point.frame for point, _ in found], np.int32),
        np.array([(point.z, point.y, point.x) for point, _ in found], np.float64).reshape(-1, 3),
        np.array([index for _, index in found], np.int32),
    )


def _report_outside(drawing: Drawing, outside: int, total: int, what: str) -> None:
    name = drawing.image.name
    if outside and outside == total:
        raise InputError(f"All the {what} of {name} lie outside the image. Check that they belong to it.")
    if outside:
        say(f"{name}: {outside} of {total} {what} cover no pixel of the image, and are skipped.")
