"""Boxes on a grid of pixels."""

import itertools
import math
from collections.abc import Sequence

Box = tuple[slice, ...]
Shape = tuple[int, ...]


def whole(shape: Sequence[int]) -> Box:
    return tuple(slice(0, length) for length in shape)


def shape_of(box: Box) -> Shape:
    return tuple(part.stop - part.start for part in box)


def shifted(box: Box, by: Sequence[int]) -> Box:
    return tuple(slice(part.start + shift, part.stop + shift) for part, shift in zip(box, by, strict=True))


def relative(box: Box, to: Box) -> Box:
    """Where `box` lies in an array that holds `to`."""
    return shifted(box, [-part.start for part in to])


def overlap(one: Box, other: Box) -> Box:
    return tuple(slice(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(one, other, strict=True))


def chunks_of(shape: Shape, chunk: Shape, touching: Box | None = None) -> list[Box]:
    """Abutting boxes of size `chunk` from the origin, the last axis fastest."""
    axes = [
        [slice(at, min(at + size, length)) for at in range(part.start // size * size, part.stop, size)]
        for length, size, part in zip(shape, chunk, touching or whole(shape), strict=True)
    ]
    return list(itertools.product(*axes))


def grown(chunk: Shape, shape: Shape, max_values: int) -> Shape:
    """As many whole chunks as have `max_values` together, and at least one. The last axis grows first."""
    sizes = [min(size, length) for size, length in zip(chunk, shape, strict=True)]
    for axis in reversed(range(len(shape))):
        sizes[axis] = min(sizes[axis] * max(max_values // math.prod(sizes), 1), shape[axis])
    return tuple(sizes)
