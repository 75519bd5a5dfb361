import numpy as np
import pytest

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.unet.classic.preprocessing import network_inputs, normalize
from unet_fiji_bridge.unet.classic.rescaling import Rescaling, plan_rescaling
from unet_fiji_bridge.unet.classic.settings import Preprocessing
from unet_fiji_bridge.values.image import Image

ROW = np.float32([[0, 10, 20, 30, 40]])


def prepared(pixels, settings, voxel_size_um=(1, 1, 1)):
    image = Image(np.asarray(pixels), voxel_size_um=voxel_size_um)
    return np.array(list(network_inputs(image, plan_rescaling(image, settings), settings)))


def blank(shape, voxel_size_um):
    return Image(np.broadcast_to(np.uint8(0), (1, 1, *shape)), "cells.tif", voxel_size_um)


def test_rescaling_a_row_as_the_plugin_does():
    assert Rescaling((1, 5), (1, 2)).linear(ROW).tolist() == [[0, 5, 10, 15, 20, 25, 30, 35, 40, 35]]
    assert Rescaling((1, 5), (1, 0.5)).linear(ROW).tolist() == [[0, 20, 40]]


def test_labels_round_halves_up_and_reflect():
    assert Rescaling((1, 5), (1, 2)).nearest(ROW).tolist() == [[0, 10, 10, 20, 20, 30, 30, 40, 40, 30]]


def test_the_last_slice_is_read():
    stack = np.arange(6, dtype=np.float32).reshape(6, 1, 1)
    assert Rescaling((6, 1, 1), (2, 1, 1)).linear(stack).ravel()[-4:].tolist() == [4, 4.5, 5, 4.5]


def test_an_image_one_pixel_wide():
    assert Rescaling((1, 5), (3, 0.05)).linear(ROW + 7).tolist() == [[7], [7], [7]]


def test_antialiasing_keeps_stripes_from_vanishing():
    stripes = np.tile(np.float32([0, 1]), (1, 32))
    rescaling = Rescaling((1, 64), (1, 0.25))
    assert rescaling.linear(stripes).max() == 0
    np.testing.assert_allclose(rescaling.linear(stripes, antialias=True), 0.5, atol=0.01)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("none", [[3, 1], [4, 0]]),
        ("min-max", [[0.75, 0.25], [1, 0]]),
        ("standard", np.array([[1, -1], [2, -2]]) / 2.5**0.5),
        ("unit-norm", [[0.6, 0.2], [0.8, 0]]),
    ],
)
def test_channels_are_normalised_together(kind, expected):
    np.testing.assert_allclose(normalize(np.float32([[[3, 1]], [[4, 0]]]), kind)[:, 0], expected, rtol=1e-6)


@pytest.mark.parametrize("kind", ["min-max", "standard"])
def test_a_constant_image_gives_zeros_even_after_rescaling(kind):
    assert not prepared(np.full((1, 1, 1, 9, 9), 0.7), Preprocessing((0.37, 0.37), kind)).any()


def test_nan_and_infinity_do_not_spread(capsys):
    pixels = np.reshape([2, np.nan, 4, np.inf, 6, -np.inf], (1, 1, 1, 1, 6))
    assert prepared(pixels, Preprocessing((1, 1))).ravel().tolist() == [0, 0, 0.5, 1, 1, 0]
    assert "NaN" in capsys.readouterr().out
    assert not prepared(pixels * np.nan, Preprocessing((1, 1))).any()


def test_a_2d_model_takes_the_slices_of_each_frame_in_turn():
    pixels = np.arange(12).reshape(2, 2, 3, 1, 1)
    data = prepared(pixels, Preprocessing((1, 1), "none"))
    assert data[..., 0, 0].tolist() == [[0, 3], [1, 4], [2, 5], [6, 9], [7, 10], [8, 11]]


def test_uncalibrated_means_one_micrometre_and_says_so(capsys):
    image = blank((1, 10, 20), (None, None, None))
    assert plan_rescaling(image, Preprocessing((0.5, 0.5))).shape == (20, 40)
    assert "cells.tif has no pixel size" in capsys.readouterr().out
    assert plan_rescaling(image, Preprocessing((0.5, 0.5), uncalibrated_um=None)).shape == (10, 20)


def test_a_missing_z_step_matters_only_in_3d(capsys):
    image = blank((4, 10, 20), (None, 0.5, 0.5))
    plan_rescaling(image, Preprocessing((0.5, 0.5)))
    assert not capsys.readouterr().out
    assert plan_rescaling(image, Preprocessing((2, 0.5, 0.5))).shape == (2, 10, 20)
    assert "no z step" in capsys.readouterr().out


@pytest.mark.parametrize(("side", "size_um"), [(100, 84.7), (100, 0.001), (20_000, 5)])
def test_absurd_rescaling_is_refused(side, size_um):
    with pytest.raises(InputError, match=r"cells\.tif (has pixels of|would grow).*--pixel-size"):
        plan_rescaling(blank((1, side, side), (None, size_um, size_um)), Preprocessing((0.5, 0.5)))


def test_a_3d_model_refuses_one_slice():
    with pytest.raises(InputError, match="one slice"):
        plan_rescaling(blank((1, 5, 5), (1, 1, 1)), Preprocessing((1, 1, 1)))
