"""Running a network over a field, tile by tile."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unet_fiji_bridge.unet.classic.description import Padding
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.devices import Device
from unet_fiji_bridge.unet.symmetries import IDENTITY, Symmetry
from unet_fiji_bridge.unet.tiling import Shape, Tile, Tiling, read_window, shifted

# The margins are most of the waste, so on a CPU the windows are as large as a laptop can afford.
_CPU_BYTES = 2**31
_MAX_WINDOW_VOXELS = 2**24
# A skip connection, the upsampled maps and the two joined are alive at once. cuDNN adds its workspace.
_LARGEST_BLOBS_ALIVE = {"cpu": 2.5, "mps": 4, "cuda": 6}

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
        geometry = self.network.geometry
        free_bytes = torch.cuda.mem_get_info(self.device.where)[0] if self.device.is_cuda else _CPU_BYTES
        margin = tuple(m + rim for m, rim in zip(geometry.margin, geometry.padded_rim, strict=True))
        tiling = Tiling(geometry.step, margin, geometry.input_for(geometry.smallest_output))
        fitting = min(int(free_bytes / self.bytes_per_voxel), _MAX_WINDOW_VOXELS)
        return tiling.tiles(shape, window_voxels or fitting)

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
            for tile in tiles:
                scores[:, *tile.kept] += self._kept_scores(turned, tile)
                on_tile()
            if symmetry != IDENTITY:
                total += symmetry.undo(scores)
        return total.div_(len(passes)).numpy()

    def window_scores(self, window: NDArray[np.float32]) -> Tensor:
        """For an input that has its margins already."""
        with torch.inference_mode():
            images = self.device.batch(torch.from_numpy(window)[None])
            return self.network(images)[0].cpu()  # type: ignore[no-any-return]

    def _kept_scores(self, pixels: NDArray[np.float32], tile: Tile) -> Tensor:
        window = read_window(
            lambda box: pixels[:, *box],
            pixels.shape[1:],
            tile.window,
            "reflect" if self.padding == "mirror" else "constant",
        )
        kept = shifted(tile.kept_in_window, [-margin for margin in self.network.geometry.margin])
        return self.window_scores(window)[:, *kept]


def frozen(network: Network, device: Device) -> Network:
    """The network itself, made ready to predict. Its weights are cast once, and not for every tile."""
    # The scores stay in float32, where two classes that are close do not round to a tie.
    network.convolutions[:-1].to(device.dtype)
    return device.place(network.eval().requires_grad_(False))


def frozen_copy(network: Network, device: Device) -> Network:
    return frozen(copy.deepcopy(network), device)
