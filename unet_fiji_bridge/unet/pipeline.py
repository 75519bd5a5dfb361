"""Feeding tiles to a network. On a GPU, reading, uploading, computing and the caller's work all overlap."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.unet.devices import Device, side_stream
from unet_fiji_bridge.unet.tiling import Box, Tile, Tiling, round_up

_Outputs = TypeVar("_Outputs")
_TILES_READ_AHEAD = 3


@dataclass(frozen=True)
class Pipeline(Generic[_Outputs]):
    device: Device
    tiling: Tiling
    read: Callable[[Box], Tensor]
    """A window's pixels, as a batch of one on the device."""
    run: Callable[[Tensor, Tile], _Outputs]

    def __call__(self, tiles: Iterable[Tile]) -> Iterator[tuple[Tile, _Outputs]]:
        """In order. A tile that does not fit in a GPU's memory is answered as several smaller ones."""
        if self.device.is_cuda:
            return self._overlapped(tiles)
        return ((tile, self.run(self.read(tile.window), tile)) for tile in tiles)

    def _overlapped(self, tiles: Iterable[Tile]) -> Iterator[tuple[Tile, _Outputs]]:
        callers = torch.cuda.current_stream(self.device.where)
        computing = side_stream(self.device.where, "computing")
        launched: deque[tuple[Tile, _Outputs, torch.cuda.Event]] = deque()

        def finished(keep: int) -> Iterator[tuple[Tile, _Outputs]]:
            while len(launched) > keep:
                tile, outputs, done = launched.popleft()
                callers.wait_event(done)
                yield tile, outputs

        for whole_tile, upload in self._uploads(tiles):
            # The memory of outputs that the caller has let go of is about to be used again.
            computing.wait_stream(callers)
            with torch.cuda.stream(computing):
                answers = self._fitted(whole_tile, upload.result)
                launched += [(tile, outputs, computing.record_event()) for tile, outputs in answers]
            yield from finished(keep=1)
        yield from finished(keep=0)

    def _uploads(self, tiles: Iterable[Tile]) -> Iterator[tuple[Tile, Future[Tensor]]]:
        with ThreadPoolExecutor(_TILES_READ_AHEAD) as readers:
            ahead: deque[tuple[Tile, Future[Tensor]]] = deque()
            for tile in tiles:
                ahead.append((tile, readers.submit(self._uploaded, tile)))
                if len(ahead) > _TILES_READ_AHEAD:
                    yield ahead.popleft()
            while ahead:
                yield ahead.popleft()

    def _uploaded(self, tile: Tile) -> Tensor:
        uploading = side_stream(self.device.where, "uploading")
        with torch.cuda.stream(uploading):
            images = self.read(tile.window)
        uploading.synchronize()
        images.record_stream(side_stream(self.device.where, "computing"))
        return images

    def _fitted(self, tile: Tile, images: Callable[[], Tensor]) -> list[tuple[Tile, _Outputs]]:
        try:
            return [(tile, self.run(images(), tile))]
        except torch.OutOfMemoryError:
            pass  # Only outside this clause does the traceback let go of the tensors.
        parts = halves(tile, self.tiling)
        if not parts:
            raise InputError(
                f"{self.device} has too little free memory for this network. "
                "Close other programs that use it, or give --device cpu."
            )
        return [answer for part in parts for answer in self._fitted(part, lambda: self.read(part.window))]  # noqa: B023


def halves(tile: Tile, tiling: Tiling) -> list[Tile]:
    """Two tiles with smaller windows on the same pooling grid, or none if the margins leave no room."""
    lengths = [
        (k.stop - k.start) / max(m, s) for k, m, s in zip(tile.kept, tiling.margin, tiling.step, strict=True)
    ]
    for axis in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True):
        window, kept, step, margin = (
            tile.window[axis],
            tile.kept[axis],
            tiling.step[axis],
            tiling.margin[axis],
        )
        cut = kept.start + round_up((kept.stop - kept.start) / 2, step)
        stop = window.stop - (window.stop - cut - margin) // step * step
        start = window.start + (cut - margin - window.start) // step * step
        if cut < kept.stop and window.start < start and stop < window.stop:
            parts = [
                (slice(window.start, stop), slice(kept.start, cut)),
                (slice(start, window.stop), slice(cut, kept.stop)),
            ]
            return [
                Tile(*((*box[:axis], part, *box[axis + 1 :]) for box, part in zip(tile, half, strict=True)))
                for half in parts
            ]
    return []
