from pathlib import Path

import pytest

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.geometry import geometry_of
from unet_fiji_bridge.freiburg.graph import check_trainable, graph_of
from unet_fiji_bridge.freiburg.modeldef import read_modeldef
from unet_fiji_bridge.freiburg.paper_network import Architecture, paper_network
from unet_fiji_bridge.freiburg.prototxt import as_text, parse_prototxt

DATA = Path(__file__).parents[1] / "data" / "freiburg"
CONVOLUTION = """layer { name: 'c' type: 'Convolution' bottom: 'data' top: 'score'
    convolution_param { num_output: 2 kernel_size: 3 engine: CAFFE } }  # a { in a comment
"""


def parsed(text):
    return parse_prototxt(text, "Net", "net.prototxt")


@pytest.mark.parametrize(
    ("levels", "expected"),
    [(4, (16, 60, 92, 4)), (3, (8, 28, 44, 4)), (2, (4, 12, 20, 4)), (0, (1, 0, 2, 1))],
)
def test_tile_geometry_is_the_papers(levels, expected):
    geometry = geometry_of(graph_of(paper_network(Architecture((levels, 4, 4))), 3, "net"))
    along_z = geometry.step, geometry.pad_input, geometry.margin, geometry.smallest_output
    assert tuple(values[0] for values in along_z) == expected
    assert geometry.input_for(geometry.output_at_least((1, 380, 388)))[1:] == (572, 572)


@pytest.mark.parametrize(("name", "levels"), [("tiny2d", (3, 3)), ("tiny3d", (1, 2, 2))])
def test_the_generated_network_is_the_plugins(name, levels):
    def layers(net):
        graph = graph_of(net, len(levels), name, "data3")
        windows = [(layer.name, graph.window(layer), layer.param) for layer in graph.convolutions]
        widths = [layer.convolution_param.num_output for layer in graph.convolutions]
        return [(layer.type, layer.bottom, layer.top) for layer in graph.layers], windows, widths

    plugins = parsed(read_modeldef(DATA / f"{name}.modeldef.h5").model_prototxt)
    ours = parsed(as_text(paper_network(Architecture(levels, width=4, dropout=0))))
    assert layers(ours) == layers(plugins)


def test_dropout_sits_where_the_stock_model_has_it():
    net = paper_network(Architecture((4, 4)))
    assert [layer.name for layer in net.layer if layer.type == "Dropout"] == ["dropout_d3c", "dropout_d4c"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("layer { name: ", "Cannot read the network in net.prototxt"),
        ("a {" * 5000 + "}" * 5000, "nested more than 16"),
        (" " * (2**20 + 1), "more than 1,048,576 characters"),
        ("", "no `layer`"),
        (CONVOLUTION + "layer { name: 'n' type: 'BatchNorm' bottom: 'score' top: 'score' }", "'BatchNorm'"),
        (CONVOLUTION.replace("kernel_size: 3", "kernel_size: [3, 3, 3]"), "1 or 2 values of kernel_size"),
        (CONVOLUTION.replace("kernel_size: 3", "kernel_size: 2 stride: 2"), "do not lie on the pixels"),
        (CONVOLUTION.replace("'data'", "'other'"), "reads other"),
    ],
    ids=lambda value: value[:24],
)
def test_an_unusable_network_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        geometry_of(graph_of(parsed(text), 2, "net.prototxt", "data"))


def test_an_unknown_training_layer_stops_only_the_training():
    net = parsed("layer { name: 'n' type: 'Noise' top: 'data' include { phase: TRAIN } }" + CONVOLUTION)
    assert graph_of(net, 2, "net").input_blob == "data"
    with pytest.raises(InputError, match="Noise"):
        check_trainable(net, "net")
