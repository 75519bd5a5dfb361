"""A fast model with its normalisation, zoom and blank surround."""

# TorchScript cannot unpack into a list, and its round gives a float.
# ruff: noqa: RUF005, RUF046

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unet_fiji_bridge.unet.devices import choose_device
from unet_fiji_bridge.unet.fast import normalization
from unet_fiji_bridge.unet.fast.cells import cell_shape
from unet_fiji_bridge.unet.fast.inference import Inference
from unet_fiji_bridge.unet.fast.network import Network, Outputs
from unet_fiji_bridge.unet.fast.prediction import network_of
from unet_fiji_bridge.unet.fast.settings import settings_of
from unet_fiji_bridge.unet.portable.program import Program, Scaling, traced
from unet_fiji_bridge.unet.tiling import Shape, round_up
from unet_fiji_bridge.values.model import Model
from unet_fiji_bridge.values.scaling import worthwhile


def program_of(model: Model) -> Program:
    network, finds_objects = network_of(model), model.finds == "objects"
    zoom = [worthwhile(factor) for factor in settings_of(model).scale.zoom[-model.dims :]]
    tiling = network.tiling
    first = next(iter(Inference([network], choose_device("cpu", "float32")).plan(tiling.step)))
    rim = [-part.start for part in first.window]
    maps = traced(_Maps(network, finds_objects), model.channels, tuple(2 * n for n in tiling.step))

    step = tuple(max(round(n / f), 1) for n, f in zip(tiling.step, zoom, strict=True))
    # Resampling there and back reaches a little further.
    reach = [m if f == 1 else (m + 2) / f + 2 for m, f in zip(tiling.margin, zoom, strict=True)]
    halo = tuple(map(round_up, reach, step))
    return Program(
        _Whole(maps, zoom, rim, tiling.step),
        Scaling((normalization.PERCENTILES[0], normalization.PERCENTILES[-1]), per_channel=True),
        step,
        halo,
        tuple(2 * h + s for h, s in zip(halo, step, strict=True)),
        ("height",) if finds_objects else (),
    )


class _Maps(nn.Module):
    """The network's outputs as values from 0 to 1 at each of its pixels."""

    def __init__(self, network: Network, finds_objects: bool) -> None:
        super().__init__()
        self.network, self.finds_objects = network, finds_objects

    def forward(self, images: Tensor) -> Tensor:
        outputs: Outputs = self.network(images)
        cell = cell_shape(self.network.dims)
        smoothly = "bilinear" if len(cell) == 2 else "trilinear"
        if not self.finds_objects:
            return F.interpolate(outputs.classes.sigmoid(), scale_factor=cell, mode=smoothly)
        shares = F.interpolate(outputs.classes.softmax(dim=1), scale_factor=cell)
        height = F.interpolate(outputs.height.clamp(0, 1), scale_factor=cell, mode=smoothly)
        return torch.cat([shares, height], dim=1) * outputs.foreground.sigmoid()


class _Whole(nn.Module):
    def __init__(self, maps: nn.Module, zoom: list[float], rim: list[int], step: Shape) -> None:
        super().__init__()
        self.maps, self.zoom, self.rim, self.step = maps, zoom, rim, list(step)
        self.range_per_difference = normalization.MIN_RANGE_IN_NOISE * math.sqrt(math.pi) / 2
        self.limit = float(normalization.LIMIT)

    def forward(self, images: Tensor) -> Tensor:
        shape = images.shape[2:]
        zoomed = [max(int(round(n * self.zoom[axis])), 1) for axis, n in enumerate(shape)]
        padding: list[int] = []
        for axis, length in enumerate(zoomed):
            rim = self.rim[axis]
            padding = [rim, rim + (-length - 2 * rim) % self.step[axis]] + padding
        maps: Tensor = self.maps(torch.ops.aten.pad(_resized(self._normalized(images), zoomed), padding))
        for axis, length in enumerate(zoomed):
            maps = maps.narrow(axis + 2, self.rim[axis], length)
        return _resized(maps, list(shape)).contiguous()

    def _normalized(self, images: Tensor) -> Tensor:
        """What `Scaling` leaves to do. It has made the range between the percentiles 1."""
        values = images.flatten(2)
        differences = (images[..., 1:] - images[..., :-1]).abs().flatten(2).mean(dim=2, keepdim=True)
        ranges = (self.range_per_difference * differences).clamp(min=1.0)
        centred = values - values.median(dim=2, keepdim=True)[0]
        return (centred / ranges).clamp(-self.limit, self.limit).reshape(images.shape)


def _resized(maps: Tensor, shape: list[int]) -> Tensor:
    """The filter of `resample`, which TorchScript cannot hold. torch has it only for planes."""
    for axis, length in enumerate(shape):
        if maps.shape[axis + 2] != length:
            turned = maps.transpose(axis + 2, -1)
            rows = turned.reshape(1, 1, -1, turned.shape[-1])
            rows = torch.ops.aten._upsample_bilinear2d_aa(rows, [rows.shape[2], length], False)
            maps = rows.reshape(list(turned.shape[:-1]) + [length]).transpose(axis + 2, -1)
    return maps
