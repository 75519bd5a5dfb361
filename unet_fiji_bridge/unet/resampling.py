"""Moving values between an image's grid and a model's, a box at a time.

Both grids cover the same area. Every weight comes from a position in the whole field, so a box holds
exactly what the whole field would hold there.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike, NDArray
from torch import Tensor

from unet_fiji_bridge.unet.tiling import Box, Shape, whole


def resample(values: NDArray[Any], shape: Shape, box: Box | None = None) -> NDArray[np.float32]:
    """`box` of `values` resized to `shape` on its last axes: linear, and averaged where it shrinks."""
    return resampled_tensor(values, shape, box, lambda part: as_tensor(part, np.float32)).numpy()


def as_tensor(values: NDArray[Any], dtype: DTypeLike) -> Tensor:
    """It shares the memory of `values` where torch can."""
    plain = np.require(values, dtype, ["C_CONTIGUOUS", "WRITEABLE", "ENSUREARRAY"])
    # Even then an axis of length 1 can have a negative stride, which torch refuses.
    return torch.from_numpy(plain.ravel()).view(plain.shape)


def resampled_tensor(
    values: NDArray[Any], shape: Shape, box: Box | None, prepare: Callable[[NDArray[Any]], Tensor]
) -> Tensor:
    """As `resample`. Only the part of `values` that is needed is read, and `prepare` makes it a tensor."""
    old_shape = values.shape[-len(shape) :]
    taps = [_taps(*axis) for axis in zip(old_shape, shape, box or whole(shape), strict=True)]
    needed: tuple[Any, ...] = (..., *(slice(indices.min(), indices.max() + 1) for indices, _ in taps))
    part = prepare(values[needed])
    for axis, (indices, weights) in enumerate(taps, start=-len(shape)):
        if old_shape[axis] != shape[axis]:
            sources = torch.from_numpy(indices - indices.min()).to(part.device)
            shares = torch.from_numpy(weights).to(part.device).reshape(*weights.shape, *[1] * (-1 - axis))
            total = part.index_select(axis, sources[0]) * shares[0]
            for source, share in zip(sources[1:], shares[1:], strict=True):
                total.addcmul_(part.index_select(axis, source), share)
            part = total
    return part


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
