"""The paper's network as a prototxt, with the layer names that the plugin and existing weights use."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from unet_fiji_bridge.freiburg.geometry import geometry_of
from unet_fiji_bridge.freiburg.graph import Graph
from unet_fiji_bridge.freiburg.schema import TRAIN, Message, new_message

INPUT_BLOB = "data3"
_IN_TRAINING = [{"phase": TRAIN}]


@dataclass(frozen=True)
class Architecture:
    levels: tuple[int, ...]
    """The number of poolings along (z,) y and x. An axis with fewer sits out the finest levels."""
    width: int = 64
    """Channels at the finest level. They double at each pooling."""
    dropout: float = 0.5
    """At the two coarsest levels."""


def paper_network(architecture: Architecture) -> Message:
    layers = list(_layers(architecture))
    return with_training_layers(Graph(layers, INPUT_BLOB, len(architecture.levels), "the paper's U-Net"))


def with_training_layers(graph: Graph) -> Message:
    """A net of the graph's layers between the paper's augmentation and loss, fed at `INPUT_BLOB`."""
    dims, step, scores = graph.dims, geometry_of(graph).step, graph.output_blob
    untilted = [0] * 2 * (dims - 2)
    deformation = {
        "batch_size": 1,
        "ncomponents": dims,
        "random_elastic_grid_spacing": {"v": [150] * dims},
        "random_elastic_deform_magnitude": {"v": [10] * dims},
        "random_offset_range_from_pdf": True,
        "random_offset_from": {"v": [-(length // 2) for length in step]},
        "random_offset_to": {"v": [length // 2 for length in step]},
        "random_rotate_from": {"v": [0, *untilted]},
        "random_rotate_to": {"v": [360, *untilted]},
    }
    data = {"source": "input_files.txt", "batch_size": 1, "shuffle": False}
    feeding = [
        _layer("loaddata", "HDF5Data", "", "data labels weights weights2", hdf5_data_param=data),
        _layer(
            "create_deformation", "CreateDeformation", "weights2", "def", create_deformation_param=deformation
        ),
        _deformed("def_data-data2", "data", "data2", interpolation="linear"),
        _layer(
            "augm_data2-data3", "ValueAugmentation", "data2", INPUT_BLOB, value_augmentation_param=curves(0.2)
        ),
    ]
    judging = [
        _deformed("def_label-crop", "labels", "labelcrop", interpolation="nearest", output_shape_from=scores),
        _deformed(
            "def_weight-crop", "weights", "weightcrop", interpolation="linear", output_shape_from=scores
        ),
        _layer("loss", "SoftmaxWithLoss", f"{scores} labelcrop weightcrop", "loss"),
    ]
    for layer in (*feeding, *judging):
        layer.include.add(phase=TRAIN)
    net = new_message("Net", name="unet", layer=[*feeding, *graph.layers, *judging])
    for layer in net.layer[len(feeding) : -len(judging)]:
        for blobs in (layer.bottom, layer.top):
            blobs[:] = [INPUT_BLOB if blob == graph.input_blob else blob for blob in blobs]
    return net


def curves(slope_change: float) -> Message:
    """The settings of a ValueAugmentation. The paper's change is 0.2."""
    shift = slope_change / 4
    return new_message(
        "Curves",
        black_from=-shift,
        black_to=shift,
        white_from=1 - shift,
        white_to=1 + shift,
        slope_min=1 - slope_change,
        slope_max=1 + slope_change,
    )


def _layers(architecture: Architecture) -> Iterator[Message]:
    depth = max(architecture.levels)

    def extent(level: int, size: int) -> list[int]:
        return [size if level >= depth - own else 1 for own in architecture.levels]

    def convolutions(level: int, stage: str, letters: str) -> Iterator[Message]:
        for old, new in pairwise(letters):
            bottom, top = f"{stage}{level}{old}", f"{stage}{level}{new}"
            width, kernel = architecture.width << level, extent(level, 3)
            yield _convolution(f"conv_{bottom}-{new}", "Convolution", bottom, top, width, kernel)
            yield _relu(top)

    shift = {"offset": {"v": [-0.5]}}
    yield _layer(
        "trafo_data3-d0a", "ValueTransformation", INPUT_BLOB, "d0a", value_transformation_param=shift
    )
    for level in range(depth + 1):
        yield from convolutions(level, "d", "abc")
        last = f"d{level}c"
        if architecture.dropout and level >= max(depth - 1, 1):
            dropout = {"dropout_ratio": architecture.dropout}
            yield _layer(
                f"dropout_{last}", "Dropout", last, last, dropout_param=dropout, include=_IN_TRAINING
            )
        if level < depth:
            pooling = {"pool": "MAX", "kernel_size": extent(level, 2), "stride": extent(level, 2)}
            yield _layer(
                f"pool_{last}-{level + 1}a", "Pooling", last, f"d{level + 1}a", pooling_param=pooling
            )
    for level in reversed(range(depth)):
        up, width, size = f"u{level}a", architecture.width << level, extent(level, 2)
        yield _convolution(f"upconv_{last}_{up}", "Deconvolution", last, up, width, size, stride=size)
        yield _relu(up)
        yield _layer(f"concat_d{level}c_{up}-b", "Concat", f"{up} d{level}c", f"u{level}b")
        yield from convolutions(level, "u", "bcd")
        last = f"u{level}d"
    yield _convolution(f"conv_{last}-score", "Convolution", last, "score", 2, [1])


def _convolution(
    name: str, kind: str, bottom: str, top: str, width: int, kernel: list[int], **more: Any
) -> Message:
    settings = {"num_output": width, "pad": [0], "kernel_size": kernel, "weight_filler": {"type": "msra"}}
    rates = [{"lr_mult": 1, "decay_mult": 1}, {"lr_mult": 2, "decay_mult": 0}]
    return _layer(name, kind, bottom, top, param=rates, convolution_param=settings | more)


def _relu(blob: str) -> Message:
    return _layer(f"relu_{blob}", "ReLU", blob, blob, relu_param={"negative_slope": 0.1})


def _deformed(name: str, bottom: str, top: str, **settings: str) -> Message:
    settings["extrapolation"] = "mirror"
    return _layer(name, "ApplyDeformation", f"{bottom} def", top, apply_deformation_param=settings)


def _layer(name: str, kind: str, bottoms: str, tops: str, **fields: Any) -> Message:
    return new_message("Layer", name=name, type=kind, bottom=bottoms.split(), top=tops.split(), **fields)
