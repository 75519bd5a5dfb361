"""The grid of patches, and sums over it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Grid:
    """A remainder at the edge is shared out among the patches, so that none is a sliver."""

    image_shape: tuple[int, ...]
    patch_size_px: float

    @cached_property
    def shape(self) -> tuple[int, int]:
        rows, columns = (max(round(size / self.patch_size_px), 1) for size in self.image_shape)
        return rows, columns

    @cached_property
    def sizes_px(self) -> NDArray[np.intp]:
        return np.outer(*map(np.diff, self._edges))

    def means(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """(rows, columns), of (Y, X) values."""
        rows, columns = self._edges
        sums = np.add.reduceat(np.add.reduceat(values, columns[:-1], 1, np.float32), rows[:-1], 0)
        return (sums / self.sizes_px).astype(np.float32)

    def histograms(self, positions: NDArray[np.float32], bins: int) -> NDArray[np.float32]:
        """(rows, columns, bins): the share of each patch's pixels in each of equal bins from 0 to 1."""
        slots = self._patch_of * bins + (positions * bins).clip(0, bins - 1).astype(np.intp)
        counts = np.bincount(slots.ravel(), minlength=self.sizes_px.size * bins).reshape(*self.shape, bins)
        return (counts / self.sizes_px[..., np.newaxis]).astype(np.float32)

    def spread(self, values: NDArray[Any]) -> NDArray[Any]:
        """(Y, X), where each pixel has the value of its patch."""
        rows, columns = map(np.diff, self._edges)
        return values.repeat(rows, 0).repeat(columns, 1)

    @cached_property
    def _edges(self) -> list[NDArray[np.intp]]:
        pairs = zip(self.image_shape, self.shape, strict=True)
        return [np.linspace(0, size, count + 1).round().astype(np.intp) for size, count in pairs]

    @cached_property
    def _patch_of(self) -> NDArray[np.intp]:
        return self.spread(np.arange(self.sizes_px.size).reshape(self.shape))
