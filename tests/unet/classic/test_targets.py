from dataclasses import replace

import numpy as np
import pytest

from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.unet.classic.rescaling import Rescaling
from unet_fiji_bridge.unet.classic.settings import TargetSettings
from unet_fiji_bridge.unet.classic.targets import make_targets, ridges
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Kind, Roi


def bar(name, start, stop, position=0):
    return Roi(Kind.RECTANGLE, box=(start, 0, stop - start, 1), name=name, position=position)


def points(name, *xy, position=0):
    return Roi(Kind.POINTS, np.array(xy, np.float32), name=name, position=position)


def targets(annotations, shape=(1, 12), factors=None, **settings):
    dims = len(shape)
    image = Image(np.zeros((1,) * (5 - dims) + shape, np.uint8), source_axes="ZYX"[-dims:])
    labels = read_example((image, annotations), dims=dims, empty_planes="background").labels
    rescaling = Rescaling(shape, factors or (1,) * dims)
    return make_targets(labels, (0, slice(None) if dims == 3 else 0), rescaling, TargetSettings(**settings))


def digits(values):
    return "".join(map(str, np.ravel(values).astype(int)))


A, B = bar("a", 2, 5), bar("a", 5, 8)


@pytest.mark.parametrize(
    ("rois", "classes", "weights"),
    [
        (
            [A, B],
            "001110110000",
            [26.2990, 36.3279, 1, 1, 1, 50.3104, 1, 1, 36.3279, 26.2990, 17.1930, 10.2443],
        ),
        (
            [A],
            "001110000000",
            [0.9822, 0.9955, 1, 1, 1, 0.9955, 0.9822, 0.9604, 0.9308, 0.8942, 0.8517, 0.8044],
        ),
        (
            [A, replace(B, name="b")],
            "001112220000",
            [1.7764, 1.8263, 1, 1, 1, 1, 1, 1, 1.8263, 1.7764, 1.7121, 1.6352],
        ),
    ],
)
def test_rows_computed_by_the_plugin(rois, classes, weights):
    found = targets(rois)
    assert digits(found.classes) == classes
    np.testing.assert_allclose(found.weights[0], weights, atol=1e-4)
    np.testing.assert_allclose(found.sampling_density[0], [0.1 if c == "0" else 1 for c in classes])


def test_far_weights_follow_the_formula():
    weights = targets([bar("a", 0, 1), bar("a", 1, 2)], (1, 120)).weights[0, 2:]
    d1 = np.arange(1, 119)
    expected = 0.1 + 0.9 * np.exp(-(d1**2) / 200) + 50 * np.exp(-((2 * d1 + 1) ** 2) / 72)
    np.testing.assert_allclose(weights, expected, atol=2e-4)


@pytest.mark.parametrize(
    ("settings", "on_ridge"),
    [
        ({"balance_sigma_px": 0}, 49.4104),
        ({"border_sigma_px": 0}, 1),
        ({"border_weight": 0}, 1),
        ({"balance_sigma_px": 0, "border_sigma_px": 0}, 0.1),
    ],
)
def test_zero_turns_a_term_off(settings, on_ridge):
    assert targets([A, B], **settings).weights[0, 5] == pytest.approx(on_ridge, abs=1e-4)


def test_a_part_under_ignore_still_counts_for_distances():
    found = targets([A, B, bar("ignore", 5, 8)])
    assert digits(found.classes) == "001110000000"
    np.testing.assert_allclose(found.weights[0, 4:9], [1, 0, 0, 0, 36.3279], atol=1e-4)
    assert digits(found.sampling_density == 0) == "000001110000"


def test_a_part_under_another_class_still_makes_a_ridge():
    assert digits(targets([A, B, bar("b", 3, 5)]).classes) == "001220110000"


def test_of_two_hidden_objects_the_later_one_counts():
    # If the first stayed at x = 4, the second would begin a ridge at x = 5.
    assert digits(targets([A, bar("a", 4, 8), bar("ignore", 4, 5)]).classes) == "001101110000"


def test_the_gap_depends_on_the_direction():
    above = np.repeat([[1], [1], [2], [2]], 3, axis=1)
    assert digits(ridges(above)) == "000" "000" "111" "000"  # fmt: skip
    assert digits(ridges(above.T)) == "0010" "0110" "0110"  # fmt: skip


@pytest.mark.parametrize("width", [0, 1, 2, 3, 4])
def test_ridge_width(width):
    assert np.count_nonzero(targets([A, B], ridge_width_px=width).classes) == 6 - width


@pytest.mark.parametrize(
    ("shape", "settings", "disk", "ring"),
    [
        ((41, 41), {}, 13, 36),
        ((41, 41), {"disk_radius_px": 5, "ignore_radius_px": 15}, 81, 709 - 81),
        ((41, 41), {"disk_radius_px": 0}, 1, 0),
        ((9, 41, 41), {}, 33, 257 - 33),
    ],
)
def test_a_point_is_a_disk_in_an_ignored_ring(shape, settings, disk, ring):
    found = targets([points("spot", (20, 20), position=5 if len(shape) == 3 else 0)], shape, **settings)
    assert (np.count_nonzero(found.classes), np.count_nonzero(found.weights == 0)) == (disk, ring)


def test_a_ring_spares_objects_and_a_disk_does_not():
    found = targets([bar("cell", 0, 4), points("spot", (5, 0))])
    assert digits(found.classes) == "111222220000"
    assert digits(found.weights == 0) == "000000001100"


def test_disks_are_not_rescaled():
    found = targets([points("spot", (3.9, 0))], factors=(1, 2))
    assert digits(found.classes) == "000011111" + "0" * 15


def test_planes_between_drawn_slices_are_ignored_but_a_mask_fills_them():
    drawn = targets([bar("a#1", 0, 1, position=2)], (3, 1, 2), (2, 1, 1))
    assert digits(drawn.classes[:, 0, 0]) == "001000"
    assert digits(drawn.weights[:, 0, 1] == 0) == "010101"
    masked = targets(np.array([[[0, 0]], [[1, 0]], [[0, 0]]]), (3, 1, 2), (2, 1, 1))
    assert digits(masked.classes[:4, 0, 0]) == "0110"
    assert masked.weights.all()


def test_slices_that_share_a_plane_are_merged():
    rois = [bar("a#1", 0, 1, position=2), bar("ignore", 0, 4, position=3), bar("a#2", 3, 4, position=4)]
    found = targets(rois, (4, 1, 4), (0.5, 1, 1))
    assert digits(found.classes) == "00001001"
    assert found.weights.all()


@pytest.mark.parametrize(
    "wrong",
    [{"border_weight": -1}, {"balance_sigma_px": np.nan}, {"disk_radius_px": 10**6}, {"ridge_width_px": 1.5}],
)
def test_senseless_settings_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        TargetSettings(**wrong)
