"""Bringing every field to one brightness and contrast, without stretching an empty one."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unet_fiji_bridge.unet.resampling import as_tensor, resampled_tensor
from unet_fiji_bridge.values.boxes import Box, Shape

PERCENTILES = (0.2, 50, 99.8)
MIN_RANGE_IN_NOISE = 12
LIMIT = 4
_SAMPLE_PIXELS = 2**18


@dataclass(frozen=True)
class Normalization:
    """Per channel. The median becomes 0, so the background is alike in dark and in bright fields."""

    medians: NDArray[np.float64]
    ranges: NDArray[np.float64]

    def __call__(self, pixels: NDArray[Any], where: torch.device | None = None) -> Tensor:
        """(C, [Z,] Y, X) as float32 on a device, where NaN becomes background."""
        # Pixels travel to a GPU in their own few bytes, unless float32 cannot tell them apart.
        is_small = np.can_cast(pixels.dtype, np.float32)
        raw = as_tensor(pixels, pixels.dtype.newbyteorder("=") if is_small else np.float64)
        values = raw.to(where).to(torch.float32, copy=True) if is_small else raw.clone()
        for channel, median, extent in zip(values, self.medians.tolist(), self.ranges.tolist(), strict=True):
            channel.sub_(median).div_(extent)
        if pixels.dtype.kind == "f":
            values.nan_to_num_(0)
        return values.clamp_(-LIMIT, LIMIT).float().to(where)

    def resampled(
        self, pixels: NDArray[Any], shape: Shape, box: Box | None = None, where: torch.device | None = None
    ) -> Tensor:
        return resampled_tensor(pixels, shape, box, partial(self, where=where))


def normalization_of(pixels: NDArray[Any]) -> Normalization:
    """For a (C, [Z,] Y, X) field, from evenly spread rows of it."""
    *shape, width = pixels.shape[1:]
    count = math.prod(shape)
    rows = np.linspace(0, count - 1, min(count, max(_SAMPLE_PIXELS // width, 64))).round().astype(int)
    places = np.transpose(np.unravel_index(rows, shape)).tolist()
    sample = np.stack([np.asarray(pixels[:, *place]) for place in places], axis=1, dtype=np.float64)
    medians, ranges = np.transpose([_median_and_range(channel) for channel in sample])
    return Normalization(medians, ranges)


def _median_and_range(rows: NDArray[np.float64]) -> tuple[float, float]:
    finite = np.isfinite(rows)
    values = np.sort(rows[finite])
    if not values.size:
        return 0, 1
    low, median, high = (float(values[round(p / 100 * (values.size - 1))]) for p in PERCENTILES)
    steps = np.abs(np.diff(np.where(finite, rows, median)))
    # For Gaussian noise, neighbours differ by 2 / sqrt(pi) standard deviations on average.
    noise = float(steps.mean()) * math.sqrt(math.pi) / 2 if steps.size else 0
    return median, max(high - low, MIN_RANGE_IN_NOISE * noise) or float(values[-1] - values[0]) or 1
