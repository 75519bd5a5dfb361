"""From objects on the coarse grid of cells to smooth outlines on the image's own grid."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.unet.resampling import source_positions
from unet_fiji_bridge.unet.tiling import Box, Shape


def render(
    cells: NDArray[np.int32], extent: Sequence[float], foreground: NDArray[np.bool_], shape: Shape, box: Box
) -> NDArray[np.int32]:
    """The labels of `box` in an image of `shape`, which spans `extent` cells.

    `foreground` says which pixels get a label. Each takes the one that weighs most among the cells
    around it, so that the border between two objects shows no steps.
    """
    positions = [
        source_positions(span, length, part).clip(0, count - 1)
        for span, length, part, count in zip(extent, shape, box, cells.shape, strict=True)
    ]
    cells = cells[tuple(slice(int(axis[0]), math.ceil(axis[-1]) + 1) for axis in positions)]
    positions = [axis - int(axis[0]) for axis in positions]

    # Seen as unsigned, background minus 1 is the largest number, so the minimum skips it.
    highest, lowest = (
        _around(cells, positions, np.maximum),
        _around((cells - 1).view(np.uint32), positions, np.minimum),
    )
    labels: NDArray[np.int32] = highest * foreground
    contested = np.nonzero((labels > 0) & (lowest + 1 != highest.view(np.uint32)))
    labels[contested] = _vote(cells, [axis[at] for axis, at in zip(positions, contested, strict=True)])
    return labels


def _around(cells: NDArray[Any], positions: Sequence[NDArray[np.float64]], pick: np.ufunc) -> NDArray[Any]:
    """`pick` over the cells around each position."""
    for axis, along in reversed(list(enumerate(positions))):
        cells = pick(
            cells.take(np.floor(along).astype(int), axis), cells.take(np.ceil(along).astype(int), axis)
        )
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
