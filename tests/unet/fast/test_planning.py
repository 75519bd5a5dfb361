import numpy as np
import pytest

from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.unet.devices import choose_device
from unet_fiji_bridge.unet.fast.planning import plan_architecture, plan_object_scale
from unet_fiji_bridge.unet.fast.settings import Scale
from unet_fiji_bridge.values.scaling import common_voxel_size


def example_with(object_shape, **options):
    labels = np.pad(np.ones(object_shape, np.uint8), [(2, 2)] * (len(object_shape) - 2) + [(400, 400)] * 2)
    return read_example((labels, labels), **options)


def scale_for(*examples):
    return plan_object_scale(examples, common_voxel_size([example.image for example in examples]))


@pytest.mark.parametrize(
    ("object_shape", "zoom"),
    [((17, 17), 1), ((33, 33), 0.5), ((91, 91), 0.177), ((9, 150), 1), ((3, 3), 2)],
)
def test_objects_are_brought_to_about_16_px_of_thickness(object_shape, zoom):
    assert scale_for(example_with(object_shape)).zoom == pytest.approx((1, zoom, zoom), abs=0.001)


def test_a_region_that_fills_much_of_the_image_keeps_its_texture():
    assert scale_for(example_with((600, 600))).zoom[2] == 0.25


def test_the_islands_beside_a_region_do_not_decide_its_scale():
    labels = np.zeros((1024, 1024), np.uint8)
    labels[:400] = 1
    for value in range(2, 7):
        labels[600:720, 150 * value - 200 : 150 * value - 80] = value
    assert scale_for(read_example((labels, labels))).zoom[2] == 0.25


def test_images_are_measured_at_their_common_pixel_size():
    fine, coarse = example_with((65, 65), pixel_size=0.25), example_with((17, 17), pixel_size=1)
    assert scale_for(fine, fine, coarse).zoom[2] == pytest.approx(0.25)


def test_the_slice_spacing_comes_from_the_calibration_or_else_from_the_objects():
    assert scale_for(example_with((4, 16, 16), pixel_size="3,0.5,0.5")).z_spacing_px == 6
    assert scale_for(example_with((4, 16, 16))).z_spacing_px == 4


@pytest.mark.parametrize(
    ("z_spacing_px", "slices", "z_strides", "flat_levels"),
    [(1, 100, (1, 2, 2, 2), 0), (10, 100, (1, 1, 1, 2), 2), (1, 7, (1, 2, 1, 1), 0), (1, 2, (1, 1, 1, 1), 0)],
)
def test_z_is_pooled_as_far_as_spacing_and_depth_allow(z_spacing_px, slices, z_strides, flat_levels):
    architecture = plan_architecture(
        3, Scale(z_spacing_px=z_spacing_px, diameter_px=40), slices, choose_device("cpu")
    )
    assert (architecture.z_strides, architecture.flat_levels) == (z_strides, flat_levels)


def test_a_3d_network_for_small_objects_has_three_levels():
    assert plan_architecture(3, Scale(diameter_px=16), 100, choose_device("cpu")).z_strides == (1, 2, 2)
