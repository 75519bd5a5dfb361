"""Caffe's layers as torch modules."""

import itertools
import math
from functools import reduce

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from unet_fiji_bridge.freiburg.graph import Graph, Window
from unet_fiji_bridge.freiburg.schema import Message, enum_name
from unet_fiji_bridge.unet.tiling import last_axes, shifted, whole

MAX_CHANNELS = 2**14
_FILLERS = ("constant", "gaussian", "uniform", "msra", "xavier")


class Convolution(nn.Module):
    """Also a Deconvolution. The kernels have caffe's shapes, which are torch's as well."""

    def __init__(self, graph: Graph, layer: Message, channels: int) -> None:
        super().__init__()
        settings = layer.convolution_param
        self.window, self.groups = graph.window(layer), settings.group
        self.transposed, width = layer.type == "Deconvolution", settings.num_output
        if not (0 < width <= MAX_CHANNELS and self.groups) or width % self.groups or channels % self.groups:
            raise graph.unusable(layer, f"needs a num_output from 1 to {MAX_CHANNELS} that fits its `group`")
        rows, columns = (channels, width) if self.transposed else (width, channels)
        self.weight = nn.Parameter(torch.empty(rows, columns // self.groups, *self.window.kernel))
        self.bias = nn.Parameter(torch.empty(width)) if settings.bias_term else None
        self.slope: float | None = None
        """Of a ReLU that follows in place, and is then part of this module."""

    def forward(self, maps: Tensor) -> Tensor:
        _, stride, pad, dilation = self.window
        if not self.training:
            maps = maps.to(self.weight.dtype)
        maps = torch.convolution(
            maps, self.weight, self.bias, stride, pad, dilation, self.transposed, [0] * len(pad), self.groups
        )
        return maps if self.slope is None else F.leaky_relu(maps, self.slope, inplace=True)


class Pooling(nn.Module):
    def __init__(self, window: Window, average: bool) -> None:
        super().__init__()
        self.window, self.average = window, average

    def forward(self, maps: Tensor) -> Tensor:
        kernel, stride, _, _ = self.window
        if self.average:
            return (F.avg_pool2d if len(kernel) == 2 else F.avg_pool3d)(maps, kernel, stride)
        if self.training or kernel != stride:
            return (F.max_pool2d if len(kernel) == 2 else F.max_pool3d)(maps, kernel, stride)
        # torch's pooling also writes where each maximum was, which only a backward pass needs.
        phases = itertools.product(*([slice(at, None, step) for at in range(step)] for step in stride))
        return reduce(torch.maximum, (maps[last_axes(phase)] for phase in phases))


class Concat(nn.Module):
    """Later inputs are cropped around their centre to the size of the first."""

    def forward(self, *each: Tensor) -> Tensor:
        return torch.cat([centre_crop(maps, each[0].shape[2:]) for maps in each], dim=1)


class ValueTransformation(nn.Module):
    def __init__(self, offset: list[float], scale: list[float]) -> None:
        super().__init__()
        self.offset, self.scale = offset, scale

    def forward(self, maps: Tensor) -> Tensor:
        offset, scale = (
            maps.new_tensor(v).view(-1, *[1] * (maps.ndim - 2)) for v in (self.offset, self.scale)
        )
        return (maps + offset) * scale


def module_of(graph: Graph, layer: Message, channels: list[int]) -> tuple[nn.Module, int]:
    """With the number of channels of its top, given those of its bottoms."""
    match layer.type:
        case "Convolution" | "Deconvolution":
            return Convolution(graph, layer, channels[0]), layer.convolution_param.num_output
        case "Concat" if layer.concat_param.axis == 1:
            return Concat(), sum(channels)
        case "ReLU":
            return nn.LeakyReLU(layer.relu_param.negative_slope), channels[0]
        case "Dropout" if 0 <= layer.dropout_param.dropout_ratio < 1:
            return nn.Dropout(layer.dropout_param.dropout_ratio), channels[0]
        case "Pooling":
            window, kind = graph.window(layer), enum_name(layer.pooling_param, "pool")
            if not any(window.pad) and kind != "STOCHASTIC":
                return Pooling(window, kind == "AVE"), channels[0]
        case "ValueTransformation":
            settings = layer.value_transformation_param
            offset, scale = list(settings.offset.v) or [0], list(settings.scale.v) or [1]
            if {len(offset), len(scale)} <= {1, channels[0]}:
                return ValueTransformation(offset, scale), channels[0]
    raise graph.unusable(layer, f"has settings that a {layer.type} of {channels[0]} channel(s) cannot take")


def fill(parameter: Tensor, filler: Message, graph: Graph, layer: Message) -> None:
    """Draw a parameter's starting values."""
    fan_in = parameter[0].numel()
    fan_out = parameter.numel() / parameter.shape[min(parameter.ndim - 1, 1)]
    fan = (fan_in, fan_out, (fan_in + fan_out) / 2)[filler.variance_norm]
    match filler.type:
        case "constant":
            nn.init.constant_(parameter, filler.value)
        case "gaussian":
            nn.init.normal_(parameter, filler.mean, abs(filler.std))
        case "uniform":
            nn.init.uniform_(parameter, *sorted((filler.min, filler.max)))
        case "msra":
            nn.init.normal_(parameter, 0, math.sqrt(2 / fan))
        case "xavier":
            nn.init.uniform_(parameter, -math.sqrt(3 / fan), math.sqrt(3 / fan))
        case _:
            raise graph.unusable(layer, f"has the filler {filler.type!r}, not one of {', '.join(_FILLERS)}")


def centre_crop(maps: Tensor, shape: tuple[int, ...]) -> Tensor:
    starts = [(own - wanted) // 2 for own, wanted in zip(maps.shape[-len(shape) :], shape, strict=True)]
    return maps[last_axes(shifted(whole(shape), starts))]
