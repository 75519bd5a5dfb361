"""ROI to pixels: exactly those that ImageJ 1.54 sets in Edit > Selection > Create Mask."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.imagej.outlines import course_of, rings_of, whole_box
from unet_fiji_bridge.imagej.scanlines import Patch, fill_polygons
from unet_fiji_bridge.imagej.strokes import dots, stroke
from unet_fiji_bridge.values.roi import Kind, Roi

__all__ = ["Patch", "fill_all", "point_positions"]

_ROIS_AT_ONCE = 512
_OUTLINED = (Kind.TRACED, Kind.FREEHAND, Kind.POLYGON, Kind.COMPOSITE, Kind.ELLIPSE, Kind.ROTATED_RECTANGLE)


def fill_all(rois: Iterable[Roi], shape_yx: tuple[int, int]) -> Iterator[Patch | None]:
    """The part of an image that each ROI covers, as a window and a mask. Its position is not considered.

    A line covers its own pixels at its stroke width, and a point one pixel. The answer is None if no pixel
    of the image is covered, and for text, arrows and images. One call is much faster than one for each.

    >>> ((window, mask),) = fill_all([Roi(Kind.RECTANGLE, box=(-1, 2, 3, 1))], (10, 10))
    >>> window, mask.tolist()
    ((slice(2, 3, None), slice(0, 2, None)), [[True, True]])
    """
    remaining = iter(rois)
    while batch := [(roi, _is_outlined(roi)) for roi in islice(remaining, _ROIS_AT_ONCE)]:
        polygons = fill_polygons([rings_of(roi) for roi, outlined in batch if outlined], shape_yx)
        for roi, outlined in batch:
            yield next(polygons) if outlined else _fill_directly(roi, shape_yx)


def point_positions(roi: Roi) -> NDArray[np.float64]:
    """(N, 2) as y, x, where whole numbers are pixel centres."""
    return roi.vertices[:, ::-1].astype(np.float64)


def _is_outlined(roi: Roi) -> bool:
    return (
        roi.kind in _OUTLINED
        or (roi.kind is Kind.RECTANGLE and roi.corner_diameter > 0)
        or (roi.kind is Kind.LINE and roi.stroke_width > 1)
    )


def _fill_directly(roi: Roi, shape_yx: tuple[int, int]) -> Patch | None:
    if roi.kind in (Kind.RECTANGLE, Kind.OVAL):
        return _fill_box(roi, shape_yx)
    if roi.kind in (Kind.TEXT, Kind.ARROW, Kind.IMAGE):
        return None
    course = roi.vertices.astype(np.float64) if roi.kind is Kind.LINE else course_of(roi)
    centres = np.floor(course + 0.5).astype(np.int64)
    if roi.kind is Kind.POINTS:
        return dots(centres, 1, shape_yx)
    return stroke(centres, max(math.floor(roi.stroke_width + 0.5), 1), shape_yx)


def _fill_box(roi: Roi, shape_yx: tuple[int, int]) -> Patch | None:
    x, y, width, height = whole_box(roi)
    top, bottom = max(y, 0), min(y + height, shape_yx[0])
    left, right = max(x, 0), min(x + width, shape_yx[1])
    if top >= bottom or left >= right:
        return None
    window = slice(top, bottom), slice(left, right)
    if roi.kind is Kind.RECTANGLE:
        return window, np.ones((bottom - top, right - left), np.bool_)
    # Comparing the two terms, instead of adding them, needs no image-sized array of floats.
    across = (np.arange(left - x, right - x) - (width - 1) / 2) ** 2 / (width / 2) ** 2
    down = (np.arange(top - y, bottom - y) - (height - 1) / 2) ** 2 / (height / 2) ** 2
    mask = across <= 1 - down[:, None]
    return (window, mask) if np.count_nonzero(mask) else None
