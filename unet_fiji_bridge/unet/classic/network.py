"""The network that a prototxt describes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.caffemodel import LayerWeights
from unet_fiji_bridge.freiburg.geometry import extents, geometry_of
from unet_fiji_bridge.freiburg.graph import Graph, unusable_network
from unet_fiji_bridge.freiburg.schema import Message
from unet_fiji_bridge.unet.classic.layers import Convolution, fill, module_of

MAX_PARAMETERS = 10**9


class _Step(NamedTuple):
    layer: Message
    module: nn.Module


class Network(nn.Module):
    """It starts without weights, and takes no memory for them until `initialize` or `load`."""

    def __init__(self, graph: Graph, channels: int) -> None:
        super().__init__()
        self.graph, self.geometry, self.channels = graph, geometry_of(graph), channels
        self._steps: list[_Step] = []
        blob_channels, widths = {graph.input_blob: channels}, []
        for layer in graph.layers:
            with torch.device("meta"):
                module, width = module_of(graph, layer, [blob_channels[name] for name in layer.bottom])
            blob_channels[layer.top[0]] = width
            widths.append(width)
            if not self._joins_last_step(layer):
                self._steps.append(_Step(layer, module))
        self.convolutions = nn.ModuleList(module for _, module in self._convolutions())
        self._others = nn.ModuleList(m for _, m in self._steps if not isinstance(m, Convolution))
        self._last_reader = {blob: at for at, (layer, _) in enumerate(self._steps) for blob in layer.bottom}

        self.classes = widths[-1]
        """With the background."""
        strides = zip(*([top.stride for _, top in extents(graph, a)] for a in range(graph.dims)), strict=True)
        self.values_per_voxel = float(max(w / math.prod(s) for w, s in zip(widths, strides, strict=True)))
        """In its largest blob, for each voxel of the input."""
        if sum(parameter.numel() for parameter in self.parameters()) > MAX_PARAMETERS:
            raise unusable_network(graph.source, f"it has more than {MAX_PARAMETERS:,} weights")

    def forward(self, images: Tensor) -> Tensor:
        """From (N, C, [Z,] Y, X) to the logits of the classes, smaller by the margin."""
        blobs = {self.graph.input_blob: images}
        for at, (layer, module) in enumerate(self._steps):
            top = module(*(blobs[name] for name in layer.bottom))
            blobs = {name: maps for name, maps in blobs.items() if self._last_reader.get(name, 0) > at}
            blobs[layer.top[0]] = top
        return top.float()  # type: ignore[no-any-return]

    def layer_parameters(self) -> Iterator[tuple[Message, list[Tensor]]]:
        """Each layer that has any, with its kernel and then its bias."""
        return ((layer, list(module.parameters())) for layer, module in self._convolutions())

    def initialize(self, seed: int) -> "Network":
        self.to_empty(device="cpu")
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            for layer, parameters in self.layer_parameters():
                fillers = (layer.convolution_param.weight_filler, layer.convolution_param.bias_filler)
                for parameter, filler in zip(parameters, fillers, strict=False):
                    fill(parameter, filler, self.graph, layer)
        return self

    def load(self, weights: LayerWeights, source: str) -> "Network":
        """Every layer must be there and fit. Layers that the network lacks are skipped."""
        for layer, parameters in self.layer_parameters():
            needed = [tuple(parameter.shape) for parameter in parameters]
            if (found := [array.shape for array in weights.get(layer.name, ())]) != needed:
                cause = f"has weights of {found[0]} where {needed[0]} are needed" if found else "is missing"
                raise InputError(
                    f"{source} does not fit {self.graph.source} with {self.channels} channel(s): the layer "
                    f"{layer.name} {cause}. Choose the weights that were trained with this definition, "
                    "and images with the same channels."
                )
        self.to_empty(device="cpu")
        for layer, parameters in self.layer_parameters():
            for parameter, array in zip(parameters, weights[layer.name], strict=True):
                parameter.data = torch.tensor(array)
        return self

    def layer_weights(self) -> LayerWeights:
        return {
            layer.name: [parameter.detach().cpu().numpy().copy() for parameter in parameters]
            for layer, parameters in self.layer_parameters()
        }

    def _convolutions(self) -> list[_Step]:
        return [step for step in self._steps if isinstance(step.module, Convolution)]

    def _joins_last_step(self, layer: Message) -> bool:
        if layer.type != "ReLU" or layer.relu_param.negative_slope < 0 or not self._steps:
            return False
        before, module = self._steps[-1]
        if (
            isinstance(module, Convolution)
            and module.slope is None
            and layer.top == layer.bottom == before.top
        ):
            module.slope = layer.relu_param.negative_slope
            return True
        return False


def channels_of(graph: Graph, weights: LayerWeights) -> int:
    """How many the weights were trained on. If they do not say, `Network.load` will tell why."""
    first = graph.convolutions[0]
    shape = next((array.shape for array in weights.get(first.name, ())), ())
    return max(shape[1] * first.convolution_param.group, 1) if len(shape) > 2 else 1
