"""Distances to the two nearest instances, at a cost that does not depend on how many there are.

A distance transform for each instance is the usual way, and takes seconds. But squared distances add up
axis by axis, and a pixel's two nearest instances are among the two nearest of the pixels in line with it.
So one sweep along each axis is exact, if every pixel keeps its two nearest instances.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A sweep reads its block some hundred times, so the block should stay in the processor's cache.
_BLOCK_PIXELS = 2**17

_Map = NDArray[np.unsignedinteger[Any]]


def two_nearest_distances(
    instances: NDArray[np.int32], *, first_reach_px: float, second_reach_px: float
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Euclidean distances from each pixel to the nearest instance, and to the nearest other one.

    `instances` has any number of axes, and 0 for no instance. A distance beyond its reach is infinite.

    >>> two_nearest_distances(np.array([1, 0, 0, 2]), first_reach_px=2, second_reach_px=2)[1].tolist()
    [inf, 2.0, 2.0, inf]
    """
    second_reach = math.ceil(second_reach_px)
    first_reach = max(math.ceil(first_reach_px), second_reach)
    far = first_reach**2 + 1
    # Small integers are several times faster. There is room to add one step to `far`.
    square_type = np.min_scalar_type(2 * far)
    owner = instances.astype(np.min_scalar_type(instances.max()))
    first = (instances == 0).astype(square_type) * square_type.type(far)
    second = np.full(instances.shape, far, square_type)

    for axis in range(instances.ndim):
        moved = [np.ascontiguousarray(np.moveaxis(part, axis, 0)) for part in (owner, first, second)]
        length = instances.shape[axis]
        lines = [part.reshape(length, -1) for part in moved]
        width = max(8, _BLOCK_PIXELS // length)
        for start in range(0, lines[0].shape[1], width):
            block = [part[:, start : start + width] for part in lines]
            if block[1].min() < far:
                swept = _sweep(*(part.copy() for part in block), reaches=(first_reach, second_reach))
                for part, result in zip(block, swept, strict=True):
                    part[...] = result
        owner, first, second = (np.moveaxis(part, 0, axis) for part in moved)

    return _root(first, first_reach), _root(second, second_reach)


def _sweep(owner: _Map, first: _Map, second: _Map, *, reaches: tuple[int, int]) -> tuple[_Map, _Map, _Map]:
    """Let each pixel learn from those along axis 0: its nearest instance, and two squared distances.

    `first` is used up.
    """
    # With the instance in the low bits, one minimum finds both the distance and whose it is.
    bits = int(owner.max()).bit_length()
    key_type = np.min_scalar_type((int(first.max()) + reaches[0] ** 2 + 1) << bits)
    keys = first.astype(key_type) << bits | owner.astype(key_type)
    best = keys.copy()
    for step in range(1, min(reaches[0] + 1, len(keys))):
        # Consecutive squares differ by consecutive odd numbers.
        keys += (2 * step - 1) << bits
        for here, there in _both_ways(step):
            np.minimum(best[here], keys[there], out=best[here])
    new_owner = (best & ((1 << bits) - 1)).astype(owner.dtype)

    # Each pixel offers its nearest instance, or its second if the nearest is already taken.
    detour = second - first
    new_second = first + detour * (owner == new_owner)
    for step in range(1, min(reaches[1] + 1, len(keys))):
        first += 2 * step - 1
        for here, there in _both_ways(step):
            offer = detour[there] * (owner[there] == new_owner[here])
            offer += first[there]
            np.minimum(new_second[here], offer, out=new_second[here])
    return new_owner, (best >> bits).astype(first.dtype), new_second


def _both_ways(step: int) -> tuple[tuple[slice, slice], ...]:
    later, earlier = slice(step, None), slice(-step)
    return (later, earlier), (earlier, later)


def _root(squares: _Map, reach: int) -> NDArray[np.float32]:
    return np.where(squares <= reach**2, np.sqrt(squares, dtype=np.float32), np.float32(np.inf))
