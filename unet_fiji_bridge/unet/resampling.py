"""Moving values between an image's grid and a model's, a box at a time.

Both grids cover the same area. Every weight comes from a position in the whole field, so a box holds
exactly what the whole field would hold there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from unet_fiji_bridge.unet.tiling import Box, Shape, whole


def resample(
    values: NDArray[Any],
    shape: Shape,
    box: Box | None = None,
    prepare: Callable[[NDArray[Any]], NDArray[np.float32]] = lambda part: part.astype(np.float32),
) -> NDArray[np.float32]:
    """`box` of `values` resized to `shape` on its last axes: linear, and averaged where it shrinks.

    Only the part of `values` that is needed is read, and it goes through `prepare` first.
    """
    old_shape = values.shape[-len(shape) :]
    taps = [_taps(*axis) for axis in zip(old_shape, shape, box or whole(shape), strict=True)]
    needed: tuple[Any, ...] = (..., *(slice(indices.min(), indices.max() + 1) for indices, _ in taps))
    part = torch.from_numpy(prepare(values[needed]))
    for axis, (indices, weights) in enumerate(taps, start=-len(shape)):
        if old_shape[axis] != shape[axis]:
            sources = torch.from_numpy(indices - indices.min())
            shares = torch.from_numpy(weights).reshape(*weights.shape, *[1] * (-1 - axis))
            total = part.index_select(axis, sources[0]) * shares[0]
            for source, share in zip(sources[1:], shares[1:], strict=True):
                total.addcmul_(part.index_select(axis, source), share)
            part = total
    return part.numpy()


def resample_nearest(values: NDArray[Any], shape: Shape) -> NDArray[Any]:
    for axis, (old, new) in enumerate(zip(values.shape, shape, strict=True)):
        if old != new:
            values = values.take(np.floor(source_positions(old, new, slice(0, new)) + 0.5).astype(int), axis)
    return values


def source_positions(old: float, new: int, part: slice) -> NDArray[np.float64]:
    """Where the pixel centres `part` of an axis of length `new` lie when its length is `old`."""
    return (np.arange(part.start, part.stop) + 0.5) * (old / new) - 0.5


def _taps(old: int, new: int, part: slice) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Source indices and weights of a triangle filter, each (taps, pixels)."""
    centres = source_positions(old, new, part)
    radius = max(old / new, 1)
    count = 1 if old == new else int(np.ceil(2 * radius))
    indices = np.floor(centres - radius).astype(np.int64) + 1 + np.arange(count)[:, None]
    weights = np.maximum(1 - np.abs(indices - centres) / radius, 0)
    return indices.clip(0, old - 1), (weights / weights.sum(axis=0)).astype(np.float32)
