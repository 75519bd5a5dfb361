"""From objects on the coarse grid of cells to smooth outlines on the image's own grid."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.unet.resampling import source_positions
from unet_fiji_bridge.unet.tiling import Box, Shape

_CONTESTED = -1


def render(
    objects_in: Callable[[Box], NDArray[np.int32]],
    extent: Sequence[float],
    foreground: NDArray[np.bool_],
    shape: Shape,
    box: Box,
) -> NDArray[np.int32]:
    """The labels of `box` in an image of `shape`, which spans `extent` cells.

    `objects_in` gives the object of each cell in a box, and `foreground` says which pixels get a label.
    Each takes the one that weighs most among the cells around it, so that the border between two objects
    shows no steps.
    """
    positions = [
        source_positions(span, length, part).clip(0, math.ceil(span) - 1)
        for span, length, part in zip(extent, shape, box, strict=True)
    ]
    cells = objects_in(tuple(slice(int(axis[0]), math.ceil(axis[-1]) + 1) for axis in positions))
    positions = [axis - int(axis[0]) for axis in positions]

    # Pixels between the same cells get the same answer, so it is found once for each such gap.
    gaps, repeats = zip(
        *(np.unique((np.floor(axis) + np.ceil(axis)).astype(int), return_counts=True) for axis in positions),
        strict=True,
    )
    # Seen as unsigned, background minus 1 is the largest number, so the minimum skips it.
    labels, lowest = _around(cells, gaps, np.maximum), _around((cells - 1).view(np.uint32), gaps, np.minimum)
    labels[lowest + 1 != labels.view(np.uint32)] = _CONTESTED
    for axis in reversed(range(labels.ndim)):
        if len(gaps[axis]) != len(positions[axis]):
            labels = labels.repeat(repeats[axis], axis)
    labels *= foreground
    contested = np.unravel_index(np.flatnonzero(labels == _CONTESTED), labels.shape)
    labels[contested] = _vote(cells, [axis[at] for axis, at in zip(positions, contested, strict=True)])
    return labels


def _around(cells: NDArray[Any], gaps: Sequence[NDArray[np.int64]], pick: np.ufunc) -> NDArray[Any]:
    """`pick` over the cells around each gap, which is given as the sum of the indices on its two sides."""
    for axis, along in enumerate(gaps):
        cells = pick(cells.take(along // 2, axis), cells.take((along + 1) // 2, axis))
    return cells


def _vote(cells: NDArray[np.int32], positions: Sequence[NDArray[np.float64]]) -> NDArray[np.int32]:
    sides = [
        [(np.floor(along).astype(int), 1 - along % 1), (np.ceil(along).astype(int), along % 1)]
        for along in positions
    ]
    corners = list(itertools.product(*sides))
    candidates = np.array([cells[tuple(index for index, _ in corner)] for corner in corners])
    weights = np.array([math.prod(weight for _, weight in corner) for corner in corners]) * (candidates > 0)
    support = np.array([(weights * (candidates == candidate)).sum(axis=0) for candidate in candidates])
    return np.take_along_axis(candidates, support.argmax(axis=0)[None], axis=0).ravel()
