"""Pixels that stay on disk until a box of them is read. They can be pickled, and opened again by a worker."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from secrets import token_hex
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.imagej.stored import reading
from unet_fiji_bridge.values.boxes import Box, Shape, chunks_of, grown, overlap, relative, shape_of
from unet_fiji_bridge.values.lazy import lazy_array

_MAPPED_BYTES = 2**25
_READ_BYTES = 2**19
_CACHED_BYTES = 2**28
_DECODING_THREADS = 4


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
                values[relative(part, box)] = self._mapped()[part]
        return values

    def _mapped(self) -> NDArray[Any]:
        return np.memmap(self.path, self.dtype, "r", self.offset, self.shape)


class _RecentBlocks:
    """Neighbouring windows share chunks, and all in a row share a TIFF's strips, so the last are kept.

    All files share one budget, since a list of results keeps its images open.
    """

    def __init__(self) -> None:
        self._blocks: OrderedDict[Hashable, NDArray[Any]] = OrderedDict()
        self._bytes, self._lock = 0, threading.Lock()

    def get(self, key: Hashable, read: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        with self._lock:
            if key in self._blocks:
                self._blocks.move_to_end(key)
                return self._blocks[key]
        block = read()
        with self._lock:
            if self._blocks.setdefault(key, block) is block:
                self._bytes += block.nbytes
            while self._bytes > _CACHED_BYTES and len(self._blocks) > 1:
                self._bytes -= self._blocks.popitem(last=False)[1].nbytes
        return block


_RECENT = _RecentBlocks()


@dataclass(frozen=True)
class _Chunked:
    path: Path
    kind: str
    open_array: Callable[[Path], AbstractContextManager[Any]]
    opening: str = field(default_factory=token_hex)
    """The file may have changed by the next time that it is opened."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Chunked, (self.path, self.kind, self.open_array, self.opening)

    def __call__(self, box: Box) -> NDArray[Any]:
        with reading(self.path, self.kind):
            array = self.array
            size = grown(array.chunks, array.shape, _READ_BYTES // array.dtype.itemsize)
            values = np.empty(shape_of(box), array.dtype.newbyteorder("="))

            def copy(block: Box) -> None:
                key, part = (self.opening, *(side.start for side in block)), overlap(block, box)
                decoded = _RECENT.get(key, partial(array.__getitem__, block))
                values[relative(part, box)] = decoded[relative(part, block)]

            with ThreadPoolExecutor(_DECODING_THREADS) as threads:
                list(threads.map(copy, chunks_of(array.shape, size, box)))
        return values

    @cached_property
    def array(self) -> Any:
        opened = ExitStack()
        weakref.finalize(self, opened.close)
        return opened.enter_context(self.open_array(self.path))
