"""Running networks over a field, tile by tile."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from unet_fiji_bridge.unet.devices import Device
from unet_fiji_bridge.unet.fast.affinities import undo_symmetry
from unet_fiji_bridge.unet.fast.network import Network, Outputs
from unet_fiji_bridge.unet.fast.normalization import Normalization, normalization_of
from unet_fiji_bridge.unet.pipeline import Pipeline
from unet_fiji_bridge.unet.symmetries import IDENTITY, Symmetry
from unet_fiji_bridge.unet.tiling import Tile, Tiling, round_up
from unet_fiji_bridge.values.boxes import Box, Shape, overlap, shifted, whole
from unet_fiji_bridge.values.jobs import Combining

# In 2D, one feature map of such a window fits a CPU's last-level cache. In 3D the margins decide.
_CPU_WINDOW_VOXELS = {2: 1152**2, 3: 2**24}
_GPU_BYTES_PER_VOXEL_AND_CHANNEL = 16
# In training, a blank surround is how the network tells the border of a field from that of a patch.
_RIM_PX = (2, 8, 8)


@dataclass(frozen=True)
class Inference:
    networks: Sequence[Network]
    """Folded, and on the device."""
    device: Device
    symmetries: Sequence[Symmetry] = (IDENTITY,)
    combine: Combining = "mean"
    window_voxels: int | None = None
    """None suits the device. It changes speed and memory, never the result."""

    def tiles(self, pixels: NDArray[Any], shape: Shape) -> Iterator[tuple[Tile, Outputs]]:
        """The outputs for a (C, [Z,] Y, X) field, normalised and rescaled to `shape`."""
        return self.outputs(pixels, shape, normalization_of(pixels), self.plan(shape))

    def outputs(
        self, pixels: NDArray[Any], shape: Shape, normalization: Normalization, tiles: Iterable[Tile]
    ) -> Iterator[tuple[Tile, Outputs]]:
        """For some tiles of the field's `plan`. Only the pixels in their windows are read."""

        def read(window: Box) -> Tensor:
            inside = overlap(window, whole(shape))
            values = normalization.resampled(pixels, shape, inside, self.device.where)
            return self.device.batch(padded_to(values, inside, window)[None])

        return (answer for _, answer in Pipeline(self.device, self._tiling(), read, self._run)(tiles))

    def plan(self, shape: Shape) -> Iterator[Tile]:
        rim = _RIM_PX[-len(shape) :]
        with_rim = tuple(length + 2 * width for length, width in zip(shape, rim, strict=True))
        for tile in self._tiling().tiles(with_rim, self.window_voxels or self._fitting_voxels(len(shape))):
            window, kept = (shifted(box, [-width for width in rim]) for box in tile)
            kept = overlap(kept, whole(shape))
            if all(part.start < part.stop for part in kept):
                yield Tile(window, kept)

    def _run(self, images: Tensor, tile: Tile) -> tuple[Tile, Outputs]:
        """With the window that the outputs cover."""
        with torch.inference_mode(), self.device.autocast():
            if len(self.networks) == len(self.symmetries) == 1:
                part = self.networks[0].part_for(tile.kept_in_window, images.shape[2:])
                window = shifted(part, [side.start for side in tile.window])
                return Tile(window, tile.kept), self.networks[0](images, part)
            each = [_mean([_turned(net, images, s) for s in self.symmetries]) for net in self.networks]
            return tile, _mean(each) if self.combine == "mean" else _intersection(each)

    def _tiling(self) -> Tiling:
        tilings = [network.tiling for network in self.networks]
        step = tuple(map(max, zip(*(tiling.step for tiling in tilings), strict=True)))
        margin = map(max, zip(*(tiling.margin for tiling in tilings), strict=True))
        return Tiling(step, tuple(round_up(m, s) for m, s in zip(margin, step, strict=True)))

    def _fitting_voxels(self, dims: int) -> int:
        if not self.device.is_cuda:
            return _CPU_WINDOW_VOXELS[dims]
        width = max(network.head.in_channels for network in self.networks)
        return min(self.device.free_bytes // (_GPU_BYTES_PER_VOXEL_AND_CHANNEL * width), 2**25)


def padded_to(maps: Tensor, box: Box, window: Box) -> Tensor:
    """`maps`, which cover `box`, with zeros for the rest of `window`."""
    sides = [(own.start - wide.start, wide.stop - own.stop) for own, wide in zip(box, window, strict=True)]
    return F.pad(maps, [side for pair in reversed(sides) for side in pair])


def _turned(network: Network, images: Tensor, symmetry: Symmetry) -> Outputs:
    outputs: Outputs = network(symmetry.apply(images))
    if symmetry == IDENTITY:
        return outputs
    restored = Outputs(*map(symmetry.undo, outputs))
    if not outputs.affinities.numel():
        return restored
    return restored._replace(affinities=undo_symmetry(outputs.affinities, symmetry))


def _mean(each: Sequence[Outputs]) -> Outputs:
    if len(each) == 1:
        return each[0]
    return Outputs(*(torch.stack(maps).mean(dim=0) for maps in zip(*each, strict=True)))


def _intersection(each: Sequence[Outputs]) -> Outputs:
    """Only what every network finds."""
    presence = "foreground" if each[0].foreground.numel() else "classes"
    least = torch.stack([getattr(outputs, presence) for outputs in each]).amin(dim=0)
    return _mean(each)._replace(**{presence: least})
