"""The polygons that ImageJ makes of curved and parametric ROIs before it fills them.

ImageJ keeps vertices in float32, relative to a corner of the ROI. That rounding decides the pixels whose
centres lie on an outline, so it is repeated here step by step.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.imagej.splines import spline_through
from unet_fiji_bridge.values.roi import VERTICES_PER_SEGMENT, Kind, Roi, Segment

Ring = NDArray[np.float64] | NDArray[np.int32]
"""(N, 2) as x, y. The last vertex joins the first."""

_ELLIPSE_VERTICES = 72
_FLATNESS_PX = 0.01
_MOST_HALVINGS = 10


def rings_of(roi: Roi) -> list[Ring]:
    """The closed outlines of any area but a plain rectangle or an oval, or of a wide straight line."""
    if roi.kind is Kind.COMPOSITE:
        corner = np.floor(roi.vertices.min(axis=0)).astype(np.float64)
        return [ring + corner for ring in _flatten(roi.segments, (roi.vertices - corner).astype(np.float32))]
    if roi.kind is Kind.RECTANGLE:
        x, y, width, height = whole_box(roi)
        return [_rounded_rectangle(width, height, roi.corner_diameter) + np.array([x, y], np.float64)]
    if roi.kind is Kind.LINE:
        return [_band(roi)]
    return [course_of(roi)]


def course_of(roi: Roi) -> Ring:
    """The vertices that ImageJ joins with straight lines, for a ROI that is a single curve."""
    if roi.kind in (Kind.ELLIPSE, Kind.ROTATED_RECTANGLE):
        vertices = around_axis(roi)
        if not roi.spline:
            return _relative_to(np.floor(vertices.min(axis=0)), vertices)
    elif roi.vertices.dtype.kind != "f" and not roi.spline:
        return roi.vertices.astype(np.int32, copy=False)
    else:
        vertices = roi.vertices.astype(np.float32, copy=False)
    if roi.spline:
        corner = vertices.min(axis=0)
        vertices = spline_through(vertices - corner, roi.kind) + corner
    return _relative_to(vertices.min(axis=0), vertices)


def _relative_to(corner: NDArray[np.float32], vertices: NDArray[np.float32]) -> NDArray[np.float64]:
    return (vertices - corner).astype(np.float64) + corner.astype(np.float64)


def whole_box(roi: Roi) -> tuple[int, int, int, int]:
    """x, y, width, height. ImageJ fills a sub-pixel rectangle or oval as if it had these."""
    x, y, width, height = roi.box
    return int(x), int(y), max(math.ceil(width), 1), max(math.ceil(height), 1)


def around_axis(roi: Roi) -> NDArray[np.float32]:
    """The vertices of an ellipse or a rotated rectangle."""
    start, end = roi.vertices.astype(np.float64)
    along = end - start
    across = np.array([-along[1], along[0]])
    if roi.kind is Kind.ELLIPSE:
        angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)[:, None]
        ratio = min(max(roi.breadth, 0), 1)
        vertices = (start + end + np.cos(angles) * along + np.sin(angles) * ratio * across) / 2
    else:
        side = roi.breadth / 2 * across / (math.hypot(*along) or 1)
        vertices = np.array([start - side, end - side, end + side, start + side])
    return np.asarray(vertices, np.float32)


def _band(roi: Roi) -> NDArray[np.float64]:
    """A wide straight line: it reaches half a pixel past each end, and its corners are whole numbers."""
    start, end = roi.vertices.astype(np.float64) + 0.5
    along = (end - start) * (0.5 / (math.dist(start, end) or 1))
    side = roi.stroke_width * np.array([along[1], -along[0]])
    corners = [start - along + side, start - along - side, end + along - side, end + along + side]
    return np.floor(np.array(corners, np.float32).astype(np.float64) + 0.5)


@lru_cache(maxsize=256)
def _rounded_rectangle(width: int, height: int, diameter: int) -> NDArray[np.float64]:
    """Four cubic arcs, anticlockwise from the bottom left, in a box at the origin."""
    radii = np.array([min(diameter, width), min(diameter, height)]) / 2
    handle = 1 - 4 / 3 * (math.sqrt(2) - 1)
    from_side = np.array([[0, 1], [0, handle], [handle, 0], [1, 0]]) * radii
    arcs = [
        (0, height) + from_side * (1, -1),
        (width, height) - from_side[::-1],
        (width, 0) + from_side * (-1, 1),
        from_side[::-1],
    ]
    segments = bytes([Segment.MOVE, Segment.CUBIC, *[Segment.LINE, Segment.CUBIC] * 3])
    return _flatten(segments, np.concatenate(arcs).astype(np.float32))[0].astype(np.float64)


def _flatten(segments: bytes, vertices: NDArray[np.float32]) -> list[NDArray[np.float32]]:
    """Split a path into rings, and replace its curves by short straight lines."""
    points = (vertices[:, 0].astype(np.float64) + 1j * vertices[:, 1].astype(np.float64)).tolist()
    rings: list[list[complex]] = [[]]
    start = current = 0j
    used = 0
    for segment in segments:
        step = points[used : used + VERTICES_PER_SEGMENT[segment]]
        used += len(step)
        if segment == Segment.LINE:
            rings[-1] += step
        elif segment == Segment.MOVE:
            rings.append(step)
            start = step[0]
        elif segment == Segment.CLOSE:
            rings.append([])
        else:
            rings[-1] += _halve_until_flat([current, *step], _MOST_HALVINGS)
        current = step[-1] if step else start
    return [np.array(ring, np.complex64).view(np.float32).reshape(-1, 2) for ring in rings if ring]


def _halve_until_flat(controls: list[complex], halvings_left: int) -> Iterator[complex]:
    """Points on a Bézier curve after its start, chosen as Java's flattening chooses them."""
    start, *handles, end = controls
    if not halvings_left or all(_distance_to_chord(point, start, end) < _FLATNESS_PX for point in handles):
        yield end
        return
    first, second = [start], [end]
    while len(controls) > 1:
        controls = [(one + other) / 2 for one, other in pairwise(controls)]
        first.append(controls[0])
        second.append(controls[-1])
    yield from _halve_until_flat(first, halvings_left - 1)
    yield from _halve_until_flat(second[::-1], halvings_left - 1)


def _distance_to_chord(point: complex, start: complex, end: complex) -> float:
    fraction = ((point - start) / (end - start)).real if end != start else 0
    return abs(point - start - min(max(fraction, 0), 1) * (end - start))
