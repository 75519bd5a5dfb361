import numpy as np
import pytest
import torch

from unet_fiji_bridge.freiburg.graph import graph_of
from unet_fiji_bridge.freiburg.paper_network import Architecture, paper_network
from unet_fiji_bridge.unet.classic.decoding import Components
from unet_fiji_bridge.unet.classic.inference import Inference, frozen, frozen_copy
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.classic.rescaling import Rescaling
from unet_fiji_bridge.unet.devices import choose_device
from unet_fiji_bridge.unet.fields import Field
from unet_fiji_bridge.unet.symmetries import SYMMETRIES

CPU = choose_device("cpu", "float32")


def network(levels, pad=0):
    graph = graph_of(paper_network(Architecture(levels, width=2, dropout=0)), len(levels), "net")
    for layer in graph.convolutions:
        layer.convolution_param.pad[:] = [pad * (size == 3) for size in layer.convolution_param.kernel_size]
    return Network(graph, 1).initialize(0)


def test_the_papers_network_has_the_plugins_number_of_weights():
    full = Network(graph_of(paper_network(Architecture((4, 4))), 2, "net"), 1)
    assert sum(parameter.numel() for parameter in full.parameters()) == 31_030_658


@pytest.mark.parametrize(("levels", "shape"), [((2, 2), (44, 48)), ((1, 2, 2), (18, 44, 44))])
def test_prediction_computes_what_training_does(levels, shape):
    trained, window = network(levels), torch.rand(1, *shape)
    predicted = Inference(frozen_copy(trained, CPU), CPU).window_scores(window.numpy())
    torch.testing.assert_close(predicted, trained(window[None])[0])


@pytest.mark.parametrize(
    ("levels", "shape", "pad"), [((2, 2), (61, 83), 0), ((1, 2, 2), (3, 41, 30), 0), ((1, 1), (61, 83), 1)]
)
def test_scores_do_not_depend_on_the_tile_size(levels, shape, pad):
    inference = Inference(frozen(network(levels, pad), CPU), CPU)
    pixels = np.random.default_rng(0).random((1, *shape), np.float32)
    whole, small = inference.passes(shape), inference.passes(shape, lambda s: inference.seamless_tiles(s, 1))
    assert len(whole[0][1]) == 1 < len(small[0][1])
    np.testing.assert_allclose(inference.scores(pixels, small), inference.scores(pixels, whole), atol=1e-5)


@pytest.mark.parametrize(("average", "turn"), [("mirror", np.flip), ("rotate", np.rot90)])
def test_averaged_scores_turn_with_the_image(average, turn):
    inference = Inference(frozen(network((1, 1)), CPU), CPU, symmetries=SYMMETRIES[average])
    pixels = np.random.default_rng(0).random((15, 22), np.float32)

    def scores(image):
        return inference.scores(image.copy()[None], inference.passes(image.shape))[1]

    np.testing.assert_allclose(scores(turn(pixels)), turn(scores(pixels)), atol=1e-5)


def test_a_point_is_the_centroid_weighted_by_probability():
    scores = np.zeros((2, 3, 4), np.float32)
    scores[1] = -9
    scores[1, 1, 1:3] = np.log([3, 9])  # probabilities 0.75 and 0.9
    scores[1, 2, 3] = 200  # touches only at a corner
    first, second = Components.of(scores).points(Field(0, 0), Rescaling((6, 8), (0.5, 0.5)))
    assert first.found.position_px == pytest.approx((0, 2, 2 * (0.75 + 2 * 0.9) / 1.65))
    assert (first.found.confidence, second.found.confidence) == pytest.approx((0.825, 1))


def test_a_ridge_that_a_coarser_image_misses_still_separates():
    scores = np.zeros((2, 4, 12), np.float32)
    scores[1] = [-1, -1, 1, 1, 1, -1, 1, 1, 1, -1, -1, -1]
    found = Components.of(scores).objects(Field(0, 0), Rescaling((2, 6), (2, 2)))
    assert [(c.found.corner_px[2], c.size_px) for c in found] == [(1, 4), (3, 4)]
