"""Running the same small kernels again and again on a GPU, without Python between them."""

from collections.abc import Callable

import torch
from torch import Tensor

from unet_fiji_bridge.unet.devices import side_stream

# The first calls choose algorithms and create gradients and optimiser state, which no recording may do.
_CALLS_BEFORE_RECORDING = 3


class Replayed:
    """`work`, which on CUDA is recorded once as a graph and then replayed. Elsewhere it is simply called.

    Its inputs must keep their shapes, and every other tensor that it uses must stay where it is.
    """

    def __init__(self, work: Callable[..., Tensor]) -> None:
        self._work, self._calls = work, 0
        self._recording: tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor] | None = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        if not inputs[0].is_cuda:
            return self._work(*inputs)
        self._calls += 1
        with torch.cuda.device(inputs[0].device):
            if self._calls <= _CALLS_BEFORE_RECORDING:
                return self._rehearsed(inputs)
            self._recording = self._recording or self._recorded(inputs)
            graph, slots, output = self._recording
            for slot, tensor in zip(slots, inputs, strict=True):
                slot.copy_(tensor)
            graph.replay()
            return output.clone()

    def _rehearsed(self, inputs: tuple[Tensor, ...]) -> Tensor:
        torch.cuda.synchronize()
        with torch.cuda.stream(side_stream(inputs[0].device, "recording")):
            output = self._work(*inputs)
        torch.cuda.synchronize()
        return output

    def _recorded(self, inputs: tuple[Tensor, ...]) -> tuple[torch.cuda.CUDAGraph, list[Tensor], Tensor]:
        graph, slots = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
        with torch.cuda.graph(graph, stream=side_stream(inputs[0].device, "recording")):
            return graph, slots, self._work(*slots)
