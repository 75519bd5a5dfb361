"""Labels as runs of pixels along x. Their memory follows the objects, and blocks join by concatenation."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.values.boxes import Box, Shape, shape_of

_RUNS_AT_ONCE = 2**19


class Runs(NamedTuple):
    starts: NDArray[np.int64]
    """Flat indices into a grid, ascending. No run goes past the end of its row."""
    lengths: NDArray[np.int32]
    ids: NDArray[np.int32]
    """From 1. The background has no runs."""

    @classmethod
    def of(cls, labels: NDArray[Any]) -> "Runs":
        flat = labels.ravel()
        begins = np.empty(flat.size, bool)
        np.not_equal(flat[1:], flat[:-1], out=begins[1:])
        begins[:: labels.shape[-1]] = True
        starts = np.flatnonzero(begins)
        lengths, ids = np.diff(starts, append=flat.size), flat[starts]
        return cls(starts, lengths.astype(np.int32), ids.astype(np.int32)).chosen(ids != 0)

    @classmethod
    def joined(cls, parts: Sequence["Runs"]) -> "Runs":
        """In the order given, which `ascending` may have to mend."""
        none = cls(np.zeros(0, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int32))
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    def ascending(self) -> "Runs":
        return self.chosen(np.argsort(self.starts, kind="stable"))

    def chosen(self, index: NDArray[Any] | slice) -> "Runs":
        return Runs(self.starts[index], self.lengths[index], self.ids[index])

    def batches(self) -> Iterator["Runs"]:
        return (self.chosen(slice(at, at + _RUNS_AT_ONCE)) for at in range(0, len(self.ids), _RUNS_AT_ONCE))

    def placed(self, box: Box, grid: Shape) -> "Runs":
        """From the grid of `box` to the `grid` that it lies in."""
        at = np.unravel_index(self.starts, shape_of(box))
        on_grid = tuple(along + part.start for along, part in zip(at, box, strict=True))
        return self._replace(starts=np.asarray(np.ravel_multi_index(on_grid, grid)))

    def within(self, box: Box, grid: Shape) -> "Runs":
        """The reverse of `placed`: cut to `box`, and on its grid."""
        *planes, rows, columns = box
        plane_numbers = np.ravel_multi_index(tuple(np.mgrid[tuple(planes)]), grid[:-2]).ravel()
        first, stop = (
            np.searchsorted(self.starts, (plane_numbers * grid[-2] + row) * grid[-1])
            for row in (rows.start, rows.stop)
        )
        near = self.chosen(np.concatenate(list(map(np.arange, first, stop))))
        row, x = np.divmod(near.starts, grid[-1])
        height, width = shape_of(box)[-2:]
        row = np.arange(len(first)).repeat(stop - first) * height + row % grid[-2] - rows.start
        left, right = np.maximum(x, columns.start), np.minimum(x + near.lengths, columns.stop)
        cut = Runs(row * width + left - columns.start, (right - left).astype(np.int32), near.ids)
        return cut.chosen(right > left)

    def painted(self, shape: Shape, dtype: type = np.int32) -> NDArray[Any]:
        values: NDArray[Any] = np.zeros(2 * len(self.ids) + 1, dtype)
        values[1::2] = self.ids
        return values.repeat(np.diff(self._edges(), prepend=0, append=math.prod(shape))).reshape(shape)

    def totals(self, values: NDArray[Any], dtype: type = np.float64) -> NDArray[Any]:
        """For each run, the sum of `values`, which are on the same grid."""
        edges = self._edges()
        return np.asarray(np.add.reduceat(values.ravel(), edges[edges < values.size], dtype=dtype)[::2])

    def checksum(self) -> int:
        """Sums of these, modulo 2**64, do not depend on where runs or the image were cut."""
        ids, starts, stops = (_mixed(each) for each in (self.ids, self.starts, self.starts + self.lengths))
        return int(((ids | 1) * (stops - starts)).sum())

    def _edges(self) -> NDArray[np.int64]:
        return np.column_stack([self.starts, self.starts + self.lengths]).ravel()


def _mixed(numbers: NDArray[Any]) -> NDArray[np.uint64]:
    spread = numbers.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((spread ^ spread >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9))
