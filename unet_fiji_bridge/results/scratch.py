"""Telling the wound from the gaps in the cell layer, and measuring along it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

_SKETCH_PX = 192
_SMOOTHING_PX = 4
"""On the sketch. It evens out the bays of a ragged edge."""
_LIKE_THE_LARGEST = 1 / 3
_STRAIGHT = 0.5


class Scratch(NamedTuple):
    """What the frames so far have shown. A wound that has broken into pieces no longer shows it."""

    direction: tuple[float, float]
    """(y, x), a unit vector along the wound."""
    length_px: float
    widest_px: float


def find_wound(
    open_area: NDArray[np.bool_], known: Scratch | None
) -> tuple[NDArray[np.int32], Scratch | None]:
    """The wound's pieces as a (Y, X) label image, and the scratch to measure them along.

    The wound is the largest open region, with those that are in line with it or nearly as large.
    """
    regions, count = ndimage.label(open_area)
    if not count:
        return regions, known
    owners, places = regions[open_area] - 1, np.array(open_area.nonzero())
    sizes = np.bincount(owners)
    centres = np.column_stack([np.bincount(owners, axis) / sizes for axis in places])
    largest = sizes.argmax()
    kept = sizes >= _LIKE_THE_LARGEST * sizes[largest]

    direction, straightness = _edge_direction(regions == largest + 1)
    if known and straightness < _STRAIGHT:
        direction = known.direction
    scratch = None
    if direction:
        chord_px = _chord_px(centres[largest], direction, open_area.shape)
        along, across = (
            np.dot(direction, places),
            (centres - centres[largest]) @ (direction[1], -direction[0]),
        )
        width_px = sizes[largest] / min(np.ptp(along[owners == largest]) + 1, chord_px)
        kept |= abs(across) <= max(width_px, known.widest_px if known else 0) / 2
        # The parts that have closed still count towards the length, with a width of 0.
        length_px = min(max(np.ptp(along[kept[owners]]) + 1, known.length_px if known else 0), chord_px)
        scratch = Scratch(direction, float(length_px), float(max(width_px, known.widest_px if known else 0)))
    return np.append(0, kept.cumsum() * kept).astype(np.int32)[regions], scratch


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
