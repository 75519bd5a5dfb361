"""The tile sizes that a network accepts, worked out from its layers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from unet_fiji_bridge.freiburg.graph import CONVOLUTIONS, Graph, unusable_network
from unet_fiji_bridge.values.boxes import Shape

MAX_STEP_PX = 256
MAX_MARGIN_PX = 2048


class Extent(NamedTuple):
    """Along one axis, a blob has (input length - `lost_px`) / `stride` values."""

    stride: Fraction = Fraction(1)
    lost_px: Fraction = Fraction(0)

    def length(self, input_px: int) -> Fraction:
        return (input_px - self.lost_px) / self.stride


@dataclass(frozen=True)
class Geometry:
    """Per axis. Output tiles are `smallest_output` plus a multiple of `step`."""

    step: Shape
    margin: Shape
    """How much larger the input is than the output, on each side."""
    smallest_output: Shape
    pad_input: Shape
    """The input for which nothing is left after the last pooling."""
    padded_rim: Shape
    """How far into the output the zeros of padded layers may reach. A multiple of `step`."""

    def output_at_least(self, shape: Sequence[float]) -> Shape:
        axes = zip(shape, self.smallest_output, self.step, strict=True)
        return tuple(least + max(math.ceil((n - least) / step), 0) * step for n, least, step in axes)

    def input_for(self, output: Shape) -> Shape:
        return tuple(length + 2 * margin for length, margin in zip(output, self.margin, strict=True))

    def output_for(self, input_: Sequence[int]) -> Shape:
        return tuple(length - 2 * margin for length, margin in zip(input_, self.margin, strict=True))


def geometry_of(graph: Graph) -> Geometry:
    return Geometry(*zip(*(_along(graph, axis) for axis in range(graph.dims)), strict=True))


def extents(graph: Graph, axis: int) -> Iterator[tuple[list[Extent], Extent]]:
    """For each layer, those of its bottoms and of its top."""
    blobs = {graph.input_blob: Extent()}
    for layer in graph.layers:
        bottoms = [blobs[name] for name in layer.bottom]
        stride, lost_px = bottoms[0]
        if layer.type in (*CONVOLUTIONS, "Pooling"):
            kernel, hop, pad, dilation = (values[axis] for values in graph.window(layer))
            overlap = dilation * (kernel - 1) + 1 - hop - 2 * pad
            if layer.type == "Deconvolution":
                stride, lost_px = stride / hop, lost_px - stride / hop * overlap
            else:
                stride, lost_px = stride * hop, lost_px + stride * overlap
        for other in bottoms[1:]:
            cropped = (lost_px - other.lost_px) / stride
            if other.stride != stride or cropped < 0 or cropped % 2:
                raise graph.unusable(layer, "joins blobs that cannot be cropped evenly to the first")
        blobs[layer.top[0]] = Extent(stride, lost_px)
        yield bottoms, blobs[layer.top[0]]


def _along(graph: Graph, axis: int) -> tuple[int, int, int, int, int]:
    tops = [top for _, top in extents(graph, axis)]
    step, lost_px = math.lcm(*(top.stride.numerator for top in tops)), tops[-1].lost_px
    if tops[-1].stride != 1 or lost_px % 2 or lost_px < 0:
        raise unusable_network(graph.source, "its scores do not lie on the pixels of its input")
    if step > MAX_STEP_PX or lost_px > 2 * MAX_MARGIN_PX:
        raise unusable_network(
            graph.source, f"it pools by more than {MAX_STEP_PX} or looks further than {MAX_MARGIN_PX} pixels"
        )
    shortest = math.ceil(max(top.lost_px + top.stride for top in tops))
    whole = (n for n in range(shortest, shortest + step) if all(t.length(n) % 1 == 0 for t in tops))
    if (smallest_input := next(whole, None)) is None:
        raise unusable_network(graph.source, "no tile size fits all of its poolings")
    padding_px = sum(
        graph.window(layer).pad[axis] * top.stride
        for layer, top in zip(graph.layers, tops, strict=True)
        if layer.type in CONVOLUTIONS
    )
    deepest = max([Extent(), *tops], key=lambda top: top.stride)
    rim = step * (math.ceil(padding_px / step) + 1) if padding_px else 0
    return step, int(lost_px) // 2, smallest_input - int(lost_px), int(deepest.lost_px), rim
