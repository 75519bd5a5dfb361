import numpy as np
import pytest

from tests.drawn import annotated, box, dots
from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.errors import InputError


def planes_with_objects(path, **options):
    return np.argwhere(read_example(path, **options).labels.instances.any(axis=(2, 3))).tolist()


@pytest.mark.parametrize("channel", [None, 2])
def test_flat_and_hyperstack_positions_land_where_imagej_puts_them(ij, tmp_path, channel):
    image = ij.IJ.createHyperStack("a", 30, 20, 2, 3, 4, 8)
    flat, named = ij.gui.Roi(2, 2, 4, 3), ij.gui.Roi(2, 2, 4, 3)
    flat.setPosition(image.getStackIndex(2, 3, 2))
    named.setPosition(0, 2, 4)
    overlay = ij.gui.Overlay(flat)
    overlay.add(named)
    image.setOverlay(overlay)
    ij.io.FileSaver(image).saveAsTiff(str(tmp_path / "a.tif"))
    assert planes_with_objects(tmp_path / "a.tif", channel=channel) == [[1, 2], [3, 1]]


def test_the_colours_of_an_rgb_stack_are_one_plane(ij, tmp_path):
    image, roi = ij.IJ.createImage("a", "RGB black", 30, 20, 5), ij.gui.Roi(2, 2, 4, 3)
    roi.setPosition(4)
    image.setOverlay(ij.gui.Overlay(roi))
    ij.io.FileSaver(image).saveAsTiff(str(tmp_path / "a.tif"))
    assert planes_with_objects(tmp_path / "a.tif") == [[0, 3]]


def test_an_automatic_name_gives_the_slice_unless_there_is_a_position(tmp_path):
    rois = [box("0003-0012-0345"), box("0003-0012-0345", position=5)]
    assert planes_with_objects(annotated(tmp_path / "a.tif", rois, "ZYX", (5,))) == [[0, 2], [0, 4]]


def test_a_stack_that_is_renamed_to_time_keeps_its_positions(tmp_path):
    path = annotated(tmp_path / "a.tif", [box(position=2), box(slice=4, frame=1)], "ZYX", (5,))
    assert planes_with_objects(path, axes="TYX") == [[1, 0], [3, 0]]


@pytest.mark.parametrize("roi", [box("cell"), box("0012-0345-1"), box("cell", slice=2), dots("cell", (1, 1))])
def test_an_object_that_shows_on_several_planes_is_refused(tmp_path, roi):
    with pytest.raises(InputError, match=r"a\.tif, ROI 1 .* no position"):
        read_example(annotated(tmp_path / "a.tif", [roi], "TZYX", (2, 3)))


def test_ignore_without_a_position_covers_every_plane_but_annotates_none(tmp_path):
    rois = [box(position=1), box(position=2), box("ignore", x=10)]
    labels = read_example(annotated(tmp_path / "a.tif", rois, "ZYX", (3,))).labels
    assert labels.ignore.sum(axis=(2, 3)).tolist() == [[12, 12, 600]]


@pytest.mark.parametrize("fields", [{"position": 7}, {"slice": 4, "frame": 1}, {"slice": 1, "frame": 3}])
def test_a_position_beyond_the_stack_is_refused(tmp_path, fields):
    with pytest.raises(InputError, match="beyond the image's 3 slices and 2 frames"):
        read_example(annotated(tmp_path / "a.tif", [box(**fields)], "TZYX", (2, 3)))


def test_each_point_has_its_own_slice(tmp_path):
    roi = dots("spot", (1, 2), (3, 4), point_stack_positions=[6, 1])
    labels = read_example(annotated(tmp_path / "a.tif", [roi], "ZCYX", (4, 2))).labels
    assert labels.points.positions_px.tolist() == [[2, 2, 1], [0, 4, 3]]
    assert (labels.dims, labels.ignore.any()) == (3, False)
