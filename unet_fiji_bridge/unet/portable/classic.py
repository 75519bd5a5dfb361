"""A classic model with its normalisation and padding."""

# TorchScript cannot unpack into a list.
# ruff: noqa: RUF005

import torch
from torch import Tensor, nn

from unet_fiji_bridge.freiburg.geometry import Geometry
from unet_fiji_bridge.unet.classic.description import Description, description_of, network_of
from unet_fiji_bridge.unet.classic.layers import ValueTransformation
from unet_fiji_bridge.unet.portable.program import Program, Scaling, traced
from unet_fiji_bridge.unet.tiling import round_up
from unet_fiji_bridge.values.model import Model

_SCALINGS = {"min-max": Scaling((0, 100), per_channel=False), "standard": Scaling(None, per_channel=False)}


def program_of(model: Model) -> Program:
    network, description = network_of(model), description_of(model)
    for layer in network.modules():
        if isinstance(layer, ValueTransformation):
            _hold_in_buffers(layer, model.dims)
    geometry = network.geometry
    scores = traced(network, model.channels, geometry.input_for(geometry.smallest_output))
    whole = _Whole(scores, geometry, description)
    axes = list(zip(whole.margin, geometry.step, geometry.smallest_output, strict=True))
    halo = tuple(round_up(margin + least % step, step) for margin, step, least in axes)
    return Program(
        whole,
        _SCALINGS.get(description.preprocessing.normalization),
        geometry.step,
        halo,
        tuple(2 * h + round_up(least, step) for h, (_, step, least) in zip(halo, axes, strict=True)),
    )


def _hold_in_buffers(layer: ValueTransformation, dims: int) -> None:
    """A trace would tie the tensors that the layer makes to the CPU. Buffers go with the weights to a GPU."""
    for name, values in (("added", layer.offset), ("factor", layer.scale)):
        layer.register_buffer(name, Tensor(values).view(-1, *[1] * dims))
    layer.forward = lambda maps: (maps + layer.get_buffer("added")) * layer.get_buffer("factor")  # type: ignore[method-assign]


class _Whole(nn.Module):
    def __init__(self, scores: nn.Module, geometry: Geometry, description: Description) -> None:
        super().__init__()
        self.scores, self.step, self.rim = scores, list(geometry.step), list(geometry.padded_rim)
        self.margin = [margin + rim for margin, rim in zip(geometry.margin, self.rim, strict=True)]
        self.smallest_output = list(geometry.smallest_output)
        self.padding = "reflect" if description.padding == "mirror" else "constant"
        self.to_unit_norm = description.preprocessing.normalization == "unit-norm"

    def forward(self, images: Tensor) -> Tensor:
        if self.to_unit_norm:
            longest = images.square().sum(dim=1, keepdim=True).flatten(2).amax(dim=2, keepdim=True).sqrt()
            images = (images.flatten(2) / longest.clamp(min=1e-30)).reshape(images.shape)
        padding: list[int] = []
        for axis, length in enumerate(images.shape[2:]):
            spare = (self.smallest_output[axis] - length) % self.step[axis]
            padding = [self.margin[axis], self.margin[axis] + spare] + padding
        scores: Tensor = self.scores(torch.ops.aten.pad(images, padding, self.padding))
        for axis, length in enumerate(images.shape[2:]):
            scores = scores.narrow(axis + 2, self.rim[axis], length)
        return scores.softmax(dim=1)[:, 1:].contiguous()
