"""Cutting a field into tiles whose results join without seams."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.values.boxes import Box as Box
from unet_fiji_bridge.values.boxes import Shape as Shape
from unet_fiji_bridge.values.boxes import relative
from unet_fiji_bridge.values.boxes import shifted as shifted
from unet_fiji_bridge.values.boxes import whole as whole


class Tile(NamedTuple):
    window: Box
    """What the network reads. It may reach past the field."""
    kept: Box
    """The part of the field that this tile answers for."""

    @property
    def kept_in_window(self) -> Box:
        return relative(self.kept, self.window)


@dataclass(frozen=True)
class Tiling:
    """A network's geometry, per axis.

    Windows start on the pooling grid and see all that their kept part depends on, so the tile size
    does not change the result.
    """

    step: Shape
    """The pooling factor."""
    margin: Shape
    """At least the network's reach, and for a network that pads a multiple of `step`."""
    smallest_window: Shape | None = None
    """For a network that does not pad. Its windows are this plus a multiple of `step`, and keep their
    margin at the field's edge too."""

    def tiles(self, shape: Shape, max_voxels: int) -> list[Tile]:
        """The fewest equal tiles whose windows fit in `max_voxels`."""
        counts = [1] * len(shape)
        while True:
            axes = [self._cut(axis, shape[axis], count) for axis, count in enumerate(counts)]
            widest = [max(window.stop - window.start for window, _ in axis) for axis in axes]
            # Below one margin, a smaller tile saves little memory and multiplies the work.
            spare = [
                axis[0][1].stop / max(m, s) for axis, m, s in zip(axes, self.margin, self.step, strict=True)
            ]
            if math.prod(widest) <= max_voxels or max(spare) <= 1:
                return _combined(axes)
            counts[spare.index(max(spare))] += 1

    def abutting(self, shape: Shape, size: Shape) -> list[Tile]:
        """Whole tiles of `size` from the origin, whether or not they start on the pooling grid."""
        axes = [
            [(slice(at - m, at + n + m), slice(at, min(at + n, length))) for at in range(0, length, n)]
            for length, n, m in zip(shape, size, self.margin, strict=True)
        ]
        return _combined(axes)

    def _cut(self, axis: int, length: int, count: int) -> list[tuple[slice, slice]]:
        step, margin = self.step[axis], self.margin[axis]
        size, padded = round_up(length / count, step), round_up(length, step)
        if self.smallest_window:
            least = self.smallest_window[axis]
            kept = [slice(start, min(start + size, length)) for start in range(0, length, size)]
            sizes = [least + max(round_up(k.stop - k.start + 2 * margin - least, step), 0) for k in kept]
            return [
                (slice(k.start - margin, k.start - margin + n), k) for k, n in zip(kept, sizes, strict=True)
            ]
        return [
            (
                slice(max(start - margin, 0), min(start + size + margin, padded)),
                slice(start, min(start + size, length)),
            )
            for start in range(0, length, size)
        ]


def _combined(axes: Sequence[Sequence[tuple[slice, slice]]]) -> list[Tile]:
    return [Tile(*zip(*parts, strict=True)) for parts in itertools.product(*axes)]


def read_window(
    read: Callable[[Box], NDArray[Any]],
    shape: Shape,
    window: Box,
    outside: Literal["symmetric", "reflect", "constant"] = "symmetric",
) -> NDArray[Any]:
    """`read(window)` for a window that may reach past `shape`. Leading axes of the result pass through."""
    # What is mirrored in at one edge can lie beyond the window's other end.
    inside = tuple(
        slice(max(min(w.start, 2 * n - 1 - w.stop), 0), min(max(w.stop, 1 - w.start), n))
        for w, n in zip(window, shape, strict=True)
    )
    values = read(inside)
    missing = [(max(-w.start, 0), max(w.stop - n, 0)) for w, n in zip(window, shape, strict=True)]
    padded = np.pad(values, [(0, 0)] * (values.ndim - len(shape)) + missing, outside)
    in_padded = shifted(window, [m[0] - i.start for m, i in zip(missing, inside, strict=True)])
    return np.asarray(padded[last_axes(in_padded)])


def blocks(shape: Shape, max_voxels: int) -> list[Box]:
    """Abutting boxes that cover `shape`."""
    return [tile.kept for tile in Tiling((1,) * len(shape), (0,) * len(shape)).tiles(shape, max_voxels)]


def last_axes(box: Iterable[slice]) -> tuple[Any, ...]:
    """An index that cuts `box` from an array's last axes."""
    return (..., *box)


def coarsened(box: Box, stride: Shape) -> Box:
    """The same box on a grid that is `stride` times coarser."""
    return tuple(slice(part.start // s, -(-part.stop // s)) for part, s in zip(box, stride, strict=True))


def refined(box: Box, stride: Shape) -> Box:
    return tuple(slice(part.start * s, part.stop * s) for part, s in zip(box, stride, strict=True))


def round_up(value: float, step: int) -> int:
    return math.ceil(value / step) * step
