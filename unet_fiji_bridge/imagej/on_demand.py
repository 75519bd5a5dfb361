"""Pixels that stay on disk until a box of them is read. They can be pickled, and opened again by a worker."""

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.imagej.stored import reading
from unet_fiji_bridge.values.boxes import Box, Shape, chunks_of, grown, overlap, relative, shape_of
from unet_fiji_bridge.values.lazy import lazy_array

_MAPPED_BYTES = 2**25
_READ_BYTES = 2**19
_CACHED_BYTES = 2**28


def plain_pixels(path: Path, dtype: np.dtype[Any], offset: int, shape: Shape) -> NDArray[Any]:
    """Values that lie one after another in a file."""
    return lazy_array(_Plain(path.absolute(), dtype, offset, shape), shape, dtype.newbyteorder("="))


def chunked_pixels(
    path: Path, kind: str, open_array: Callable[[Path], AbstractContextManager[Any]]
) -> NDArray[Any]:
    """`open_array` gives a Zarr array, whose chunks may be compressed."""
    source = _Chunked(path.absolute(), kind, open_array)
    return lazy_array(source, source.array.shape, source.array.dtype.newbyteorder("="), source.array.chunks)


@dataclass(frozen=True)
class _Plain:
    path: Path
    dtype: np.dtype[Any]
    offset: int
    shape: Shape

    def __call__(self, box: Box) -> NDArray[Any]:
        values = np.empty(shape_of(box), self.dtype.newbyteorder("="))
        slab = grown((1,) * len(box), self.shape, _MAPPED_BYTES // self.dtype.itemsize)
        with reading(self.path, "TIFF"):
            # Pages count as our memory for as long as they are mapped, so each map serves one slab.
            for part in (overlap(each, box) for each in chunks_of(self.shape, slab, box)):
                values[relative(part, box)] = np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[
                    part
                ]
        return values


@dataclass(frozen=True)
class _Chunked:
    path: Path
    kind: str
    open_array: Callable[[Path], AbstractContextManager[Any]]

    def __reduce__(self) -> tuple[Any, ...]:
        return _Chunked, (self.path, self.kind, self.open_array)

    def __call__(self, box: Box) -> NDArray[Any]:
        with reading(self.path, self.kind):
            size, read = self._reader
            values = np.empty(shape_of(box), self.array.dtype.newbyteorder("="))
            for block in chunks_of(self.array.shape, size, box):
                part = overlap(block, box)
                values[relative(part, box)] = read(*((p.start, p.stop) for p in block))[relative(part, block)]
        return values

    @cached_property
    def array(self) -> Any:
        opened = ExitStack()
        weakref.finalize(self, opened.close)
        return opened.enter_context(self.open_array(self.path))

    @cached_property
    def _reader(self) -> tuple[Shape, Callable[..., NDArray[Any]]]:
        """Neighbouring windows share chunks, and all in a row share a TIFF's strips, so the last are kept."""
        array = self.array
        size = grown(array.chunks, array.shape, _READ_BYTES // array.dtype.itemsize)

        @lru_cache(max(_CACHED_BYTES // (int(np.prod(size)) * array.dtype.itemsize), 1))
        def read(*bounds: tuple[int, int]) -> NDArray[Any]:
            return np.asarray(array[tuple(slice(*each) for each in bounds)])

        return size, read
