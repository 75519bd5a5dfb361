"""A compact residual U-Net that works on cells of 2 x 2 pixels.

Small networks are limited by the memory traffic at full resolution, so this one does no work there:
a strided layer leads in, and the foreground comes out as four values per cell.
"""

import copy
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from unet_fiji_bridge.unet.fast.affinities import offsets_of
from unet_fiji_bridge.unet.fast.cells import cell_shape, pixels_of
from unet_fiji_bridge.unet.fast.settings import Architecture
from unet_fiji_bridge.unet.tiling import Tiling, coarsened, round_up
from unet_fiji_bridge.values.boxes import Box, Shape
from unet_fiji_bridge.values.model import Finds

_RARE = -3.0


class Outputs(NamedTuple):
    """Each is (N, channels, [Z,] Y, X). A network for points has no channels in the first three."""

    foreground: Tensor
    """A logit for each pixel. The others have one value for each cell."""
    height: Tensor
    """From 0 at an object's edge to 1 at its deepest."""
    affinities: Tensor
    """For each of `offsets_of`, the logit that the cell at that offset is in the same object."""
    classes: Tensor
    """For each class, the logit that the cell's object, or a point at the cell, is of that class."""


class Network(nn.Module):
    def __init__(self, architecture: Architecture, channels: int, classes: int, finds: Finds) -> None:
        super().__init__()
        self.dims = dims = architecture.dims
        widths, deepest = architecture.widths, len(architecture.widths) - 1
        self.strides = [(z, 2, 2)[-dims:] for z in architecture.z_strides or [1] * len(widths)]
        kernels = [
            (1 if level < architecture.flat_levels else 3, 3, 3)[-dims:] for level in range(len(widths))
        ]

        entries = [_Layer(2 * channels, widths[0], (*kernels[0][:-2], 4, 4), self.strides[0])]
        entries += [
            _Layer(widths[n - 1], widths[n], kernels[n], self.strides[n]) for n in range(1, deepest + 1)
        ]
        self.down = nn.ModuleList(entries)
        self.encode = nn.ModuleList(
            nn.Sequential(*(_Layer(width, width, kernels[level]) for _ in range(1 + (level == deepest))))
            for level, width in enumerate(widths)
        )
        self.up = nn.ModuleList(_convolution(widths[n + 1], widths[n], (1,) * dims) for n in range(deepest))
        self.decode = nn.ModuleList(_Layer(widths[n], widths[n], kernels[n]) for n in range(deepest))

        self._splits = [4, 1, len(offsets_of(dims)), classes] if finds == "objects" else [0, 0, 0, classes]
        self.head = _convolution(widths[0], sum(self._splits), (1,) * dims, bias=True)
        with torch.no_grad():
            self.head.weight *= 0.1
            nn.init.constant_(self.head.get_parameter("bias"), _RARE if finds == "points" else 0)

    def forward(self, images: Tensor, part: Box | None = None) -> Outputs:
        """With a `part` from `part_for`, the outputs cover only that, which spares much of the margins."""
        # A copy that is compressed like a square root shows dim objects beside bright ones.
        compressed = 1.6 * images * images.abs().add_(0.03).rsqrt_()
        features = torch.stack([2 * images, compressed], dim=-1).movedim(1, -2).flatten(-2).movedim(-1, 1)
        skips = []
        for down, encode in zip(self.down, self.encode, strict=True):
            features = down(features)
            features = _added(encode(features), features)
            skips.append(features)
        features = skips.pop()
        for level in reversed(range(len(self.up))):
            if part and level == 0:
                cells = coarsened(part, self.strides[0])
                features, skips[0] = (
                    features[:, :, *coarsened(cells, self.strides[1])],
                    skips[0][:, :, *cells],
                )
            coarse = self.up[level](features)
            features = _added(F.interpolate(coarse, scale_factor=self.strides[level + 1]), skips.pop())
            features = _added(self.decode[level](features), features)
        # In bfloat16 the height would be terraced, and every terrace would become a fragment.
        with torch.autocast(images.device.type, enabled=False):
            foreground, *others = self.head(features.float()).split(self._splits, dim=1)
        return Outputs(pixels_of(foreground), *others)

    def part_for(self, kept: Box, shape: Shape) -> Box:
        """Of an input of `shape`: `kept`, a cell for the last layer and one for decoding, in whole steps."""
        axes = zip(kept, shape, self.strides[0], self.strides[1], strict=True)
        return tuple(
            slice(
                max(own.start - 2 * cell, 0) // (cell * stride) * cell * stride,
                min(round_up(own.stop + 2 * cell, cell * stride), length),
            )
            for own, length, cell, stride in axes
        )

    @property
    def tiling(self) -> Tiling:
        steps, margins = [], []
        for axis in range(self.dims):
            spacing, reach = 1, 0
            for level, (down, stride) in enumerate(zip(self.down, self.strides, strict=True)):
                reach += _reach(down, axis) * spacing
                spacing *= stride[axis]
                reach += (
                    sum(_reach(part, axis) for part in [self.encode[level], *self.decode[level:][:1]])
                    * spacing
                )
            steps.append(spacing)
            # A pixel lies up to a step from its coarsest cell, and decoding looks one cell further.
            margins.append(round_up(reach + spacing - 1 + cell_shape(self.dims)[axis], spacing))
        return Tiling(tuple(steps), tuple(margins))

    def folded(self) -> "Network":
        """A copy for prediction, with the normalisation layers folded into the convolutions."""
        network = copy.deepcopy(self).eval()
        for layer in network.modules():
            if isinstance(layer, _Layer):
                layer.convolution = fuse_conv_bn_eval(layer.convolution, layer.norm)  # type: ignore[arg-type]
                layer.norm = nn.Identity()
        return network.requires_grad_(False)


class _Layer(nn.Module):
    def __init__(self, before: int, after: int, kernel: Shape, stride: Shape | None = None) -> None:
        super().__init__()
        self.convolution = _convolution(before, after, kernel, stride)
        self.norm: nn.Module = (nn.BatchNorm3d if len(kernel) == 3 else nn.BatchNorm2d)(after, momentum=0.05)

    def forward(self, features: Tensor) -> Tensor:
        return torch.relu_(self.norm(self.convolution(features)))


def _added(fresh: Tensor, other: Tensor) -> Tensor:
    """In place where no gradient needs `fresh`, since new memory costs more than the sum."""
    return fresh + other if fresh.requires_grad else fresh.add_(other)


def _convolution(
    before: int, after: int, kernel: Shape, stride: Shape | None = None, bias: bool = False
) -> nn.Conv2d | nn.Conv3d:
    kind = nn.Conv3d if len(kernel) == 3 else nn.Conv2d
    padding = tuple((size - 1) // 2 for size in kernel)
    return kind(before, after, kernel, stride or 1, padding, bias=bias)  # type: ignore[arg-type]


def _reach(part: nn.Module, axis: int) -> int:
    return sum(
        layer.convolution.kernel_size[axis] // 2 for layer in part.modules() if isinstance(layer, _Layer)
    )
