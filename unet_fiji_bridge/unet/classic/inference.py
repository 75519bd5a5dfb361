"""Running a network over a field, tile by tile."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unet_fiji_bridge.unet.classic.description import Padding
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.devices import Device
from unet_fiji_bridge.unet.pipeline import Pipeline
from unet_fiji_bridge.unet.symmetries import IDENTITY, Symmetry
from unet_fiji_bridge.unet.tiling import Box, Shape, Tile, Tiling, read_window, shifted

# The margins are most of the waste, so on a CPU the windows are as large as a laptop can afford.
_CPU_BYTES = 2**31
_MAX_WINDOW_VOXELS = 2**26
# A skip connection, the upsampled maps and the two joined are alive at once. cuDNN adds its workspace.
_LARGEST_BLOBS_ALIVE = {"cpu": 2.5, "mps": 4, "cuda": 4}

Passes = Sequence[tuple[Symmetry, Sequence[Tile]]]
"""Each turns the whole field, and tiles it afresh."""


@dataclass(frozen=True)
class Inference:
    network: Network
    """As `frozen` leaves it."""
    device: Device
    padding: Padding = "mirror"
    symmetries: Sequence[Symmetry] = (IDENTITY,)

    @property
    def bytes_per_voxel(self) -> float:
        alive = _LARGEST_BLOBS_ALIVE[self.device.where.type]
        return alive * self.network.values_per_voxel * self.device.dtype.itemsize

    def seamless_tiles(self, shape: Shape, window_voxels: int | None = None) -> list[Tile]:
        """Their size changes speed and memory, never the result. By default it suits the device."""
        free_bytes = self.device.free_bytes if self.device.is_cuda else _CPU_BYTES
        fitting = min(int(free_bytes / self.bytes_per_voxel), _MAX_WINDOW_VOXELS)
        return self._tiling.tiles(shape, window_voxels or fitting)

    def passes(self, shape: Shape, tiles_of: Callable[[Shape], list[Tile]] | None = None) -> Passes:
        turned = (*shape[:-2], shape[-1], shape[-2])
        tiles_of = tiles_of or self.seamless_tiles
        return [(each, tiles_of(turned if each.swapped else shape)) for each in self.symmetries]

    def scores(
        self, pixels: NDArray[np.float32], passes: Passes, on_tile: Callable[[], None] = lambda: None
    ) -> NDArray[np.float32]:
        """The mean logits, (classes, [Z,] Y, X), of a normalised (C, [Z,] Y, X) field."""
        total = torch.zeros(self.network.classes, *pixels.shape[1:])
        for symmetry, tiles in passes:
            turned = symmetry.apply(torch.from_numpy(pixels)).numpy()
            scores = total if symmetry == IDENTITY else torch.zeros(len(total), *turned.shape[1:])
            pipeline = Pipeline(
                self.device, self._tiling, partial(self._window, turned), lambda images, _: self._run(images)
            )
            for tile, logits in pipeline(tiles):
                kept = shifted(tile.kept_in_window, [-margin for margin in self.network.geometry.margin])
                scores[:, *tile.kept] += logits[:, *kept].contiguous().cpu()
                on_tile()
            if symmetry != IDENTITY:
                total += symmetry.undo(scores)
        return total.div_(len(passes)).numpy()

    def window_scores(self, window: NDArray[np.float32]) -> Tensor:
        """For an input that has its margins already."""
        return self._run(self.device.batch(torch.from_numpy(window)[None])).cpu()

    @property
    def _tiling(self) -> Tiling:
        geometry = self.network.geometry
        margin = tuple(m + rim for m, rim in zip(geometry.margin, geometry.padded_rim, strict=True))
        return Tiling(geometry.step, margin, geometry.input_for(geometry.smallest_output))

    def _window(self, pixels: NDArray[np.float32], window: Box) -> Tensor:
        outside: Literal["reflect", "constant"] = "reflect" if self.padding == "mirror" else "constant"
        values = read_window(lambda box: pixels[:, *box], pixels.shape[1:], window, outside)
        return self.device.batch(torch.from_numpy(values)[None])

    def _run(self, images: Tensor) -> Tensor:
        with torch.inference_mode(), self.device.exactly():
            return self.network(images)[0]  # type: ignore[no-any-return]


def frozen(network: Network, device: Device) -> Network:
    """The network itself, made ready to predict. Its weights are cast once, and not for every tile."""
    # The scores stay in float32, where two classes that are close do not round to a tie.
    network.convolutions[:-1].to(device.dtype)
    return device.place(network.eval().requires_grad_(False))


def frozen_copy(network: Network, device: Device) -> Network:
    return frozen(copy.deepcopy(network), device)
