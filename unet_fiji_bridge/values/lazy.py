"""Arrays whose values are read or computed only for the boxes that are asked for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from unet_fiji_bridge.values.boxes import Box, Shape, chunks_of, grown

_VALUES_AT_ONCE = 2**23


@dataclass(frozen=True, eq=False)
class LazyArray:
    """Stands in for a NumPy array. An index that cuts the last axis reads; any other gives a lazy view.

    So `pixels[frame, :, z]` costs nothing, and `pixels[..., 0:512, 0:512]` is a real array.
    """

    read: Callable[[Box], NDArray[Any]]
    dtype: np.dtype[Any]
    source_chunk: Shape
    spans: tuple[range, ...]
    """For each axis of the source, the part that this is a view of."""
    axes: tuple[int | None, ...]
    """The source's axis for each of ours. None is one of length 1 that it lacks."""

    @property
    def shape(self) -> Shape:
        return tuple(1 if axis is None else len(self.spans[axis]) for axis in self.axes)

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        parts = self._spelt_out(index)
        view = self.view_of(parts)
        return view if parts[-1] == slice(None) else np.asarray(view)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if not self.size:
            return np.empty(self.shape, dtype or self.dtype)
        values = self.read(tuple(slice(min(s[0], s[-1]), max(s[0], s[-1]) + 1) for s in self.spans))
        values = values[tuple(slice(None, None, span.step) for span in self.spans)]
        own = [axis for axis in self.axes if axis is not None]
        dropped = [axis for axis in range(values.ndim) if axis not in own]
        return np.asarray(values.transpose(*dropped, *own).reshape(self.shape), dtype)

    def view_of(self, index: Any) -> "LazyArray":
        spans, own = list(self.spans), iter(self.axes)
        axes: list[int | None] = []
        for part in self._spelt_out(index):
            axis = None if part is None else next(own)
            chosen = (range(1) if axis is None else spans[axis])[slice(None) if part is None else part]
            if isinstance(chosen, range):
                axes.append(axis)
            if axis is not None:
                spans[axis] = chosen if isinstance(chosen, range) else range(chosen, chosen + 1)
        return replace(self, spans=tuple(spans), axes=tuple(axes))

    def transpose(self, order: Sequence[int]) -> "LazyArray":
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def mean(self, **options: Any) -> Any:
        return np.asarray(self).mean(**options)

    def _spelt_out(self, index: Any) -> tuple[Any, ...]:
        parts = list(index) if isinstance(index, tuple) else [index]
        at = parts.index(...) if ... in parts else len(parts)
        missing = self.ndim - sum(part is not None and part is not ... for part in parts)
        return (*parts[:at], *[slice(None)] * missing, *parts[at + 1 :])


def lazy_array(
    read: Callable[[Box], NDArray[Any]], shape: Shape, dtype: DTypeLike, chunk: Shape | None = None
) -> NDArray[Any]:
    """`chunk` is what the source reads at once. If `read` can be pickled, so can the array."""
    spans, axes = tuple(map(range, shape)), tuple(range(len(shape)))
    return cast(NDArray[Any], LazyArray(read, np.dtype(dtype), chunk or (1,) * len(shape), spans, axes))


def view(array: NDArray[Any], index: Any) -> NDArray[Any]:
    """`array[index]`, which reads nothing whatever axes it cuts."""
    return cast(NDArray[Any], array.view_of(index) if isinstance(array, LazyArray) else array[index])


def chunk_of(array: NDArray[Any]) -> Shape:
    if isinstance(array, LazyArray):
        return tuple(1 if axis is None else array.source_chunk[axis] for axis in array.axes)
    return (1,) * array.ndim


def reading_boxes(pixels: NDArray[Any]) -> list[Box]:
    """(T, Z, Y, X) boxes in which to go through all of (T, C, Z, Y, X), reading no chunk twice."""
    (frames, channels, *volume), (_, _, *chunk) = pixels.shape, chunk_of(pixels)
    size = grown(tuple(chunk), tuple(volume), _VALUES_AT_ONCE // channels)
    return chunks_of((frames, *volume), (1, *size))


def channels_in(pixels: NDArray[Any], box: Box) -> NDArray[Any]:
    """A (T, Z, Y, X) box of (T, C, Z, Y, X), with all its channels."""
    return pixels[box[0], :, *box[1:]]


def recoloured(pixels: NDArray[Any], change: Callable[[NDArray[Any]], NDArray[Any]]) -> NDArray[Any]:
    """`change(pixels)`, which takes each pixel of (T, C, Z, Y, X) alone. It is lazy if `pixels` are."""
    if not isinstance(pixels, LazyArray):
        return change(pixels)
    sample = change(np.zeros((1, pixels.shape[1], 1, 1, 1), pixels.dtype))
    shape = (pixels.shape[0], sample.shape[1], *pixels.shape[2:])
    return lazy_array(partial(_changed, pixels, change), shape, sample.dtype, chunk_of(pixels))


def _changed(pixels: NDArray[Any], change: Callable[[NDArray[Any]], NDArray[Any]], box: Box) -> NDArray[Any]:
    return change(channels_in(pixels, (box[0], *box[2:])))[:, box[1]]
