"""Bringing every field to one brightness and contrast, without stretching an empty one."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PERCENTILES = (0.2, 50, 99.8)
_MIN_RANGE_IN_NOISE = 12
_LIMIT = 4
_SAMPLE_PIXELS = 2**18


@dataclass(frozen=True)
class Normalization:
    """Per channel. The median becomes 0, so the background is alike in dark and in bright fields."""

    medians: NDArray[np.float64]
    ranges: NDArray[np.float64]

    def __call__(self, pixels: NDArray[Any]) -> NDArray[np.float32]:
        """(C, [Z,] Y, X), where NaN becomes background."""
        per_channel = (-1, *[1] * (pixels.ndim - 1))
        exact = np.result_type(pixels.dtype, np.float32)
        values = np.subtract(pixels, self.medians.reshape(per_channel).astype(exact), dtype=exact)
        with np.errstate(over="ignore"):
            values /= self.ranges.reshape(per_channel).astype(exact)
        if pixels.dtype.kind == "f":
            values[np.isnan(values)] = 0
        return np.asarray(values.clip(-_LIMIT, _LIMIT, out=values), np.float32)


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
    low, median, high = (float(values[round(p / 100 * (values.size - 1))]) for p in _PERCENTILES)
    steps = np.abs(np.diff(np.where(finite, rows, median)))
    # For Gaussian noise, neighbours differ by 2 / sqrt(pi) standard deviations on average.
    noise = float(steps.mean()) * math.sqrt(math.pi) / 2 if steps.size else 0
    return median, max(high - low, _MIN_RANGE_IN_NOISE * noise) or float(values[-1] - values[0]) or 1
