"""The paper's intensity augmentation: a random smooth curve for each patch and channel."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

_TABLE_SIZE = 256


@dataclass(frozen=True)
class Curves:
    black: tuple[float, float]
    """The range of the curve's value at 0."""
    white: tuple[float, float]
    """The same at 1."""
    slope: tuple[float, float]
    halvings: int = 2
    """How often a point is put between each two."""

    def apply(self, images: Tensor, rng: np.random.Generator) -> Tensor:
        """To (N, C, ...). Beyond 0 and 1 a curve goes straight on, so any normalisation survives."""
        values = images.flatten(2).flatten(0, 1) * (_TABLE_SIZE - 1)
        tables = torch.tensor(np.array([self.table(rng) for _ in values])).to(values)
        below = values.floor().clamp(0, _TABLE_SIZE - 2).long()
        return tables.gather(1, below).lerp(tables.gather(1, below + 1), values - below).view_as(images)

    def table(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """One curve's values from 0 to 1."""
        black = _between(*self.black, rng)
        points = np.array([black, black + np.clip(_between(*self.white, rng) - black, *self.slope)])
        for halving in range(1, self.halvings + 1):
            least, most = np.divide(self.slope, 2**halving)
            before, after = points[:-1], points[1:]
            low, high = np.maximum(before + least, after - most), np.minimum(before + most, after - least)
            points = np.insert(points, range(1, len(points)), _between(low, high, rng))
        line = np.interp(np.linspace(0, 1, _TABLE_SIZE), np.linspace(0, 1, len(points)), points)
        extended = np.pad(line, _TABLE_SIZE, "reflect", reflect_type="odd")
        smooth = ndimage.gaussian_filter1d(extended, _TABLE_SIZE / (len(points) - 1) / 4)
        return np.asarray(smooth[_TABLE_SIZE:-_TABLE_SIZE])


def _between(
    low: float | NDArray[np.float64], high: float | NDArray[np.float64], rng: np.random.Generator
) -> NDArray[np.float64]:
    """`rng.uniform` refuses bounds that rounding has crossed."""
    return np.asarray(low + (high - low) * rng.random(np.shape(low)))
