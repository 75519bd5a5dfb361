"""Whether annotations are 2D or 3D, and what the planes without any mean."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations.drawing import Drawing
from unet_fiji_bridge.annotations.marks import is_from_3d_result
from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say

Dims = Literal[2, 3]


def choose_dims(drawings: Sequence[Drawing], given: Dims | None) -> Dims:
    if given == 2:
        return 2
    in_3d = [drawing.image.name for drawing in drawings if _is_3d(drawing)]
    if not in_3d and given is None:
        return 2
    if flat := [drawing.image.name for drawing in drawings if drawing.image.grid[1] == 1]:
        raise InputError(
            f"3D needs z-stacks, but there is one slice in {listing(flat)}. Use --dims 2 to take every slice "
            "on its own, or --axes if the planes are slices."
        )
    for drawing in drawings:
        _check_numbered(drawing)
    return 3


def _is_3d(drawing: Drawing) -> bool:
    if drawing.dims:
        return drawing.dims == 3
    return drawing.image.grid[1] > 1 and bool(
        any(len(slices) > 1 for slices in _slices_of_instances(drawing))
        or any(point.clue for point in drawing.points)
        or any(is_from_3d_result(shape.roi) for shape in drawing.shapes)
        or (drawing.mask and drawing.mask.links_slices())
    )


def _check_numbered(drawing: Drawing) -> None:
    objects = [shape for shape in drawing.shapes if shape.clue]
    unnumbered = sum(shape.instance is None for shape in objects)
    if unnumbered > len(objects) / 2 and not drawing.mask:
        raise InputError(
            f"{drawing.image.name} has {unnumbered} ROIs without a # number, so it is not known which belong "
            "to one 3D object. Give the outlines of each object one name, such as cell#1, or use --dims 2."
        )
    if unnumbered:
        say(f"{drawing.image.name}: each ROI without a # number is an object one slice thick.")


def _slices_of_instances(drawing: Drawing) -> list[list[int]]:
    slices = defaultdict(set)
    for shape in drawing.shapes:
        if shape.instance is not None:
            slices[shape.clue, shape.frame, shape.instance].add(shape.z)
    return [sorted(found) for found in slices.values()]


def unannotated_planes(
    drawing: Drawing,
    ignore: NDArray[np.bool_],
    dims: Dims,
    empty_planes: str | None,
    doubt: Callable[[str], None],
) -> NDArray[np.bool_]:
    """(T, Z): the planes to ignore because nothing is drawn on them. `ignore` is what the ROIs gave."""
    drawn = np.zeros(drawing.image.grid[:2], bool)
    for shape in drawing.shapes:
        drawn[shape.frame, shape.z] |= not shape.repeated
    for point in drawing.points:
        drawn[point.pixel[:2]] |= point.clue is not None
    if drawing.mask:
        drawn |= drawing.mask.values.any(axis=(2, 3)) if empty_planes == "ignore" else True
    if empty_planes == "background":
        return np.zeros_like(drawn)
    if empty_planes == "ignore" or dims == 2:
        return ~drawn

    frames = drawn.any(axis=1, keepdims=True)
    if (frames & ~drawn).any() and not (_is_dense(drawing) or ignore.all(axis=(2, 3)).any()):
        doubt(
            f"{drawing.image.name} has {(frames & ~drawn).sum()} slices without ROIs. If they are not "
            "annotated, use --empty-planes ignore. If they hold no objects, use --empty-planes background."
        )
        return ~drawn
    if (frames & ~drawn).any():
        say(f"{drawing.image.name}: slices without ROIs are background. If not, use --empty-planes ignore.")
    return np.broadcast_to(~frames, drawn.shape)


def _is_dense(drawing: Drawing) -> bool:
    """Objects run through consecutive slices. A point stands for a whole object, so points are dense."""
    instances = _slices_of_instances(drawing)
    steps = [after - before for slices in instances for before, after in pairwise(slices)]
    if steps.count(1) < 0.9 * len(steps):
        return False
    thick = sum(len(slices) > 1 for slices in instances)
    return thick >= len(instances) / 2 or any(is_from_3d_result(shape.roi) for shape in drawing.shapes)
