"""Telling the wound from the gaps in the cell layer, and measuring along it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_SKETCH_PX = 192
_SMOOTHING_PX = 4
"""On the sketch. It evens out the bays of a ragged edge."""
_NEARLY_AS_LARGE = 1 / 3
_STRAIGHT = 0.5


class Scratch(NamedTuple):
    """What the frames so far have shown. A wound that has broken into pieces no longer shows it."""

    centre_px: NDArray[np.float64]
    """(y, x)"""
    direction: tuple[float, float]
    """(y, x), a unit vector along the wound."""
    length_px: float
    widest_px: float


def find_wound(
    open_area: NDArray[np.bool_], known: Scratch | None
) -> tuple[NDArray[np.int32], Scratch | None]:
    """The wound's pieces as a (Y, X) label image, and the scratch to measure them along.

    The wound is the largest open region, with those that are in line with it or nearly as large.
    Once it has broken up, the largest may be a gap elsewhere, so the last line that it showed is kept.
    """
    regions, count = ndimage.label(open_area)
    if not count:
        return regions, known
    owners, places = regions[open_area] - 1, np.array(open_area.nonzero())
    sizes = np.bincount(owners)
    largest = places[:, owners == sizes.argmax()]
    if known and np.ptp(largest, axis=1).max() < known.length_px / 2:
        scratch: Scratch | None = known
        kept = sizes >= _NEARLY_AS_LARGE * known.length_px * known.widest_px
    else:
        scratch = _scratch_of(largest, open_area.shape, known)
        kept = sizes >= _NEARLY_AS_LARGE * sizes.max()

    if scratch:
        centres = np.column_stack([np.bincount(owners, axis) / sizes for axis in places])
        across_px = (centres - scratch.centre_px) @ (scratch.direction[1], -scratch.direction[0])
        kept |= abs(across_px) <= scratch.widest_px / 2
        if kept.any():
            # The parts that have closed still count towards the length, with a width of 0.
            extent_px = max(_extent_px(places[:, kept[owners]], scratch.direction), scratch.length_px)
            chord_px = _chord_px(scratch.centre_px, scratch.direction, open_area.shape)
            scratch = scratch._replace(length_px=min(extent_px, chord_px))
    return np.append(0, kept.cumsum() * kept).astype(np.int32)[regions], scratch


def _scratch_of(places: NDArray[np.intp], shape: tuple[int, ...], known: Scratch | None) -> Scratch | None:
    """Of the region with these (2, N) pixels. None if it has no edge to go by."""
    region = np.zeros(shape, bool)
    region[tuple(places)] = True
    direction, straightness = _edge_direction(region)
    if known and straightness < _STRAIGHT:
        direction = known.direction
    if direction is None:
        return None
    centre_px = places.mean(axis=1)
    length_px = min(_extent_px(places, direction), _chord_px(centre_px, direction, shape))
    width_px = places.shape[1] / length_px
    if known:
        length_px, width_px = max(length_px, known.length_px), max(width_px, known.widest_px)
    return Scratch(centre_px, direction, length_px, width_px)


def _extent_px(places: NDArray[np.intp], direction: tuple[float, float]) -> float:
    return float(np.ptp(np.dot(direction, places))) + 1


def _edge_direction(region: NDArray[np.bool_]) -> tuple[tuple[float, float] | None, float]:
    """The way that its edges run, and from 0 to 1 how well they agree.

    The region's own long axis would be wrong for a wound that is wider than the field is high.
    """
    step = math.ceil(max(region.shape) / _SKETCH_PX)
    sketch = region[::step, ::step].astype(float)
    # Near the border, the smoothing bends an oblique edge.
    inner = tuple(slice(margin := min(2 * _SMOOTHING_PX, size // 4), size - margin) for size in sketch.shape)
    slopes = np.array(
        [
            ndimage.gaussian_filter(sketch, _SMOOTHING_PX, order, mode="nearest")[inner].ravel()
            for order in ((1, 0), (0, 1))
        ]
    )
    (along, across), vectors = np.linalg.eigh(slopes @ slopes.T)
    if across < 1e-9:
        return None, 0
    return (float(vectors[0, 0]), float(vectors[1, 0])), (across - along) / (across + along)


def _chord_px(through: NDArray[np.float64], direction: tuple[float, float], shape: tuple[int, ...]) -> float:
    """The length of a line across the whole field."""
    crossings = [
        sorted(((-0.5 - at) / step, (size - 0.5 - at) / step))
        for at, step, size in zip(through, direction, shape, strict=True)
        if step
    ]
    return float(min(last for _, last in crossings) - max(first for first, _ in crossings))
