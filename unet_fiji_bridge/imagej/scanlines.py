"""Filling many polygons at once, by ImageJ's rule.

A pixel is inside if an odd number of edges cross its row to the left of its centre. A centre exactly on a
right or bottom edge is inside, and one on a left or top edge is outside.

The masks of a batch lie end to end in one array. Each crossing flips everything after it, and since every row
is crossed an even number of times, nothing leaks into the next row or the next mask.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.imagej.outlines import Ring

Patch = tuple[tuple[slice, slice], NDArray[np.bool_]]
"""A (y, x) window within the image, and a mask of that size."""

_NUDGE_PX = 1e-8
"""Moves edges to the right, so that rounding errors do not decide about centres that lie on them."""
_PIXELS_AT_ONCE = 2**20
_CROSSINGS_AT_ONCE = 2**17


class _Edges(NamedTuple):
    """One entry for each edge that crosses the centre line of some row of the image."""

    shape: NDArray[np.intp]
    first_row: NDArray[np.intp]
    rows: NDArray[np.intp]
    first_x: NDArray[np.float64]
    slope: NDArray[np.float64]


def fill_polygons(shapes: Sequence[Sequence[Ring]], shape_yx: tuple[int, int]) -> Iterator[Patch | None]:
    """The pixels inside each shape, which is one or more rings. None if the image has none of them."""
    if not shapes:
        return
    rings = [ring for shape in shapes for ring in shape]
    x, y = np.concatenate([ring.T for ring in rings], axis=1, dtype=np.float64)
    ring_sizes = np.array([len(ring) for ring in rings])
    owners = np.arange(len(shapes)).repeat([len(shape) for shape in shapes]).repeat(ring_sizes)
    starts = np.searchsorted(owners, np.arange(len(shapes)))
    top, heights = _extents(y, starts, shape_yx[0])
    left, widths = _extents(x, starts, shape_yx[1])
    edges = _edges(x, y, ring_sizes, owners, shape_yx[0])
    boxes = np.stack([top, left, heights, widths], axis=1).tolist()
    areas = heights * widths
    offsets = areas.cumsum() - areas

    for batch in _batches(areas, _PIXELS_AT_ONCE):
        origins = offsets - offsets[batch.start] - top * widths - left
        inside = np.zeros(areas[batch].sum(), np.bool_)
        first, stop = np.searchsorted(edges.shape, [batch.start, batch.stop])
        for some in _batches(edges.rows[first:stop], _CROSSINGS_AT_ONCE):
            part = _Edges._make(column[first:stop][some] for column in edges)
            inside ^= _flipped_at(_crossings(part, origins, widths, shape_yx[1]), inside.size)
        at = 0
        for y0, x0, height, width in boxes[batch]:
            mask = inside[at : at + height * width].reshape(height, width)
            at += mask.size
            yield ((slice(y0, y0 + height), slice(x0, x0 + width)), mask) if np.count_nonzero(mask) else None


def _nearest_border(coordinates: NDArray[np.float64], size: int) -> NDArray[np.intp]:
    return (coordinates + 0.5).clip(0, size).astype(np.intp)


def _extents(
    coordinates: NDArray[np.float64], starts: NDArray[np.intp], size: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each shape's window starts on one axis, and its length."""
    low = _nearest_border(np.minimum.reduceat(coordinates, starts), size)
    high = _nearest_border(np.maximum.reduceat(coordinates, starts) + 2 * _NUDGE_PX, size)
    return low, high - low


def _edges(
    x: NDArray[np.float64],
    y: NDArray[np.float64],
    ring_sizes: NDArray[np.intp],
    owners: NDArray[np.intp],
    height: int,
) -> _Edges:
    following = np.arange(1, len(x) + 1)
    following[ring_sizes.cumsum() - 1] -= ring_sizes
    borders = _nearest_border(y, height)
    one = np.flatnonzero(borders != borders[following])
    other = following[one]
    downwards = y[one] < y[other]
    upper, lower = np.where(downwards, one, other), np.where(downwards, other, one)
    slope = (x[lower] - x[upper]) / (y[lower] - y[upper])
    first_row = borders[upper]
    first_x = x[upper] + (first_row - y[upper] + 0.5) * slope + _NUDGE_PX
    return _Edges(owners[one], first_row, borders[lower] - first_row, first_x, slope)


def _crossings(
    edges: _Edges, origins: NDArray[np.intp], widths: NDArray[np.intp], image_width: int
) -> NDArray[np.intp]:
    """For each edge and row, the index of the first pixel to the right of the edge."""
    edge = np.arange(len(edges.rows)).repeat(edges.rows)
    step = np.arange(len(edge)) - (edges.rows.cumsum() - edges.rows)[edge]
    column = _nearest_border(edges.first_x[edge] + step * edges.slope[edge], image_width)
    shape = edges.shape[edge]
    row: NDArray[np.intp] = edges.first_row[edge] + step
    return origins[shape] + row * widths[shape] + column


def _flipped_at(indices: NDArray[np.intp], size: int) -> NDArray[np.bool_]:
    """An array that starts False and changes at each of the indices."""
    lengths = np.diff(np.sort(indices).clip(0, size), prepend=0, append=size)
    values = np.zeros(len(lengths), np.bool_)
    values[1::2] = True
    return values.repeat(lengths)


def _batches(costs: NDArray[np.intp], budget: int) -> Iterator[slice]:
    """Consecutive items that together stay within the budget, or single ones that exceed it."""
    totals = costs.cumsum()
    start = 0
    while start < len(costs):
        limit = totals[start] - costs[start] + budget
        stop = max(int(np.searchsorted(totals, limit, side="right")), start + 1)
        yield slice(start, stop)
        start = stop
