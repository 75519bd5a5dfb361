"""Which layers of a prototxt lead from the image to the scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.schema import TEST, TRAIN, Message

MAX_LAYERS = 1000
MAX_WINDOW_PX = 64

CONVOLUTIONS = ("Convolution", "Deconvolution")
_COMPUTING = (*CONVOLUTIONS, "Concat", "Dropout", "Pooling", "ReLU", "ValueTransformation")
# These feed a network or judge it. Their settings are read, but they are not run as layers.
_SURROUNDING = (
    *("Input", "HDF5Data", "CreateDeformation", "ApplyDeformation", "ValueAugmentation"),
    *("SoftmaxWithLoss", "IoU", "F1", "Accuracy", "Silence"),
)


class Window(NamedTuple):
    """Of a convolution or a pooling, per axis."""

    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    pad: tuple[int, ...]
    dilation: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Graph:
    layers: Sequence[Message]
    """In the order in which they run. They are the net's own, so a change to one changes the net."""
    input_blob: str
    dims: int
    source: str
    """How messages refer to the prototxt."""

    @property
    def output_blob(self) -> str:
        return str(self.layers[-1].top[0])

    @property
    def convolutions(self) -> list[Message]:
        """The first takes the image's channels, and the last gives the classes."""
        return [layer for layer in self.layers if layer.type in CONVOLUTIONS]

    def window(self, layer: Message) -> Window:
        settings = layer.pooling_param if layer.type == "Pooling" else layer.convolution_param

        def per_axis(field: str, default: int, least: int = 1) -> tuple[int, ...]:
            short = field.removesuffix("_size")
            values = list(getattr(settings, field, ())) or [default]
            if getattr(settings, f"{short}_h", 0) or getattr(settings, f"{short}_w", 0):
                values = [getattr(settings, f"{short}_{side}") for side in "hw"]
            if len(values) not in (1, self.dims) or not all(least <= v <= MAX_WINDOW_PX for v in values):
                raise self.unusable(
                    layer, f"needs 1 or {self.dims} values of {field}, from {least} to {MAX_WINDOW_PX}"
                )
            return tuple(values * (self.dims // len(values)))

        return Window(
            per_axis("kernel_size", 0), per_axis("stride", 1), per_axis("pad", 0, 0), per_axis("dilation", 1)
        )

    def unusable(self, layer: Message, cause: str) -> InputError:
        return unusable_network(self.source, f"its layer {layer.name!r} {cause}")


def graph_of(
    net: Message, dims: int, source: str, input_blob: str | None = None, output_blob: str | None = None
) -> Graph:
    """By default from where the data enter to `score`, or to the last output if none has that name."""
    outputs = output_blobs(net, source)
    needed, layers = {output_blob or ("score" if "score" in outputs else outputs[-1])}, list[Message]()
    for layer in reversed(_computing(net, source)):
        if layer.top[0] in needed and (layer.top[0] != input_blob or input_blob in layer.bottom):
            needed = needed - {layer.top[0]} | set(layer.bottom)
            layers.insert(0, layer)
    if len(needed) != 1 or input_blob not in (None, *needed):
        inputs = " and ".join(sorted(needed))
        raise unusable_network(source, f"it reads {inputs}, and only {input_blob or 'one image'} is given")
    graph = Graph(layers, needed.pop(), dims, source)
    names = [layer.name for layer in graph.convolutions]
    if not names or len(set(names)) < len(names):
        raise unusable_network(source, "it needs convolutions, each with a name of its own")
    return graph


def output_blobs(net: Message, source: str) -> list[str]:
    """Those that no layer consumes."""
    unread: list[str] = []
    for layer in _computing(net, source):
        unread = [*(blob for blob in unread if blob not in layer.bottom), layer.top[0]]
    if not unread:
        raise unusable_network(source, "it has no `layer` that computes anything")
    return unread


def check_trainable(net: Message, source: str) -> None:
    """Prediction may skip a layer that only runs in training, but training must not."""
    for layer in net.layer:
        if layer.type not in (*_SURROUNDING, "Dropout") and runs_in(layer, TRAIN) != runs_in(layer, TEST):
            raise unusable_network(source, f"its {layer.type} layer {layer.name!r} runs in one phase only")


def runs_in(layer: Message, phase: int) -> bool:
    def meets(rule: Message) -> bool:
        return not rule.HasField("phase") or rule.phase == phase

    return any(map(meets, layer.include)) if layer.include else not any(map(meets, layer.exclude))


def find_layer(net: Message, kind: str, phase: int = TRAIN) -> Message | None:
    return next((layer for layer in net.layer if layer.type == kind and runs_in(layer, phase)), None)


def unusable_network(source: str, cause: str) -> InputError:
    return InputError(f"Cannot use the network in {source}: {cause}. Correct it, or choose another model.")


def _computing(net: Message, source: str) -> list[Message]:
    if len(net.layer) > MAX_LAYERS:
        raise unusable_network(source, f"it has more than {MAX_LAYERS} layers")
    layers = [
        layer
        for layer in net.layer
        if layer.type not in _SURROUNDING and (runs_in(layer, TEST) or layer.type == "Dropout")
    ]
    for layer in layers:
        if layer.type not in _COMPUTING:
            cause = f"has the type {layer.type!r}, and the known types are {', '.join(_COMPUTING)}"
        elif len(layer.top) != 1 or not layer.bottom or (len(layer.bottom) > 1 and layer.type != "Concat"):
            cause = "has too many or too few `top` and `bottom` blobs"
        else:
            continue
        raise unusable_network(source, f"its layer {layer.name!r} {cause}")
    return layers
