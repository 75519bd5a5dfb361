from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.drawn import annotated, box, class_of_each, picture, saved_again, squares
from unet_fiji_bridge import embed, extract
from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.errors import InputError

BLANK = np.zeros((20, 30), np.uint8)
MANY = np.arange(600).reshape(20, 30) // 2 * 3
FROM_THE_PLUGIN = Path(__file__).parents[1] / "data/freiburg/mask2d.tif"


@pytest.mark.parametrize(
    ("mask", "objects"),
    [
        (squares(), 0),
        (squares(1, 254, 7), 3),
        (squares(255, 255), 2),
        (squares(9, 70000, dtype=int), 2),
        (MANY, 299),
    ],
)
def test_a_mask_survives_imagej_opening_and_saving_it(ij, tmp_path, mask, objects):
    embed(BLANK, mask, tmp_path / "a.tif")
    again = saved_again(ij, tmp_path / "a.tif")
    assert np.array_equal(extract(again), mask)
    labels = read_example(again).labels
    assert (labels.instances.max(), labels.class_names, labels.ignore.any()) == (
        objects,
        ("Foreground",),
        False,
    )
    assert np.array_equal(labels.instances[0, 0] > 0, mask > 0)


@pytest.mark.parametrize("plane", [squares(1, 2, 3) + 1, MANY])
def test_a_hyperstack_keeps_its_planes_and_its_ignored_pixels(ij, tmp_path, plane):
    mask = np.stack([[plane, plane[::-1], np.ones_like(plane)], [np.zeros_like(plane), plane, plane]])
    embed(
        annotated(tmp_path / "in.tif", [], "TZCYX", (2, 3, 2)), mask, tmp_path / "a.tif", mask_zero="ignore"
    )
    again = saved_again(ij, tmp_path / "a.tif")
    assert np.array_equal(extract(again, mask_zero="ignore"), mask)
    labels = read_example(again).labels
    assert labels.dims == 3
    assert np.array_equal(labels.ignore, mask == 0)


def test_imagej_finds_the_offset_values_in_the_image_roi(ij, tmp_path):
    embed(BLANK, squares(1, 5), tmp_path / "a.tif")
    roi = ij.IJ.openImage(str(tmp_path / "a.tif")).getOverlay().get(0)
    assert np.array_equal(np.array(roi.getProcessor().getIntArray()).T, squares(1, 5) + 1)


def test_the_plugins_own_mask_is_read_as_instances_or_classes():
    assert np.unique(extract(FROM_THE_PLUGIN, mask_zero="ignore")).tolist() == [0, 1, 2, 3, 4]
    assert read_example(FROM_THE_PLUGIN).labels.instance_classes.tolist() == [0, 1, 1, 1]
    assert read_example(FROM_THE_PLUGIN, labels_are="classes").labels.class_names == (
        "Class 1",
        "Class 2",
        "Class 3",
    )


def test_class_values_mean_the_same_embedded_as_in_a_file(tmp_path):
    embed(BLANK, squares(128, 255), tmp_path / "a.tif")
    assert class_of_each(read_example(tmp_path / "a.tif", labels_are="classes").labels) == [
        "Class 128",
        "Class 255",
    ]


@pytest.mark.parametrize(
    ("mask", "shown"),
    [
        (squares(1, 2) + 1, (0, 3)),
        (squares(1, 2) + 1, (1, 3)),
        (squares(1, 2) + 1, (0, 65535)),
        (MANY // 3 * (MANY > 450) + 1, (1, 300)),
    ],
)
def test_a_16_bit_mask_that_imagej_rescaled_is_recognised(ij, tmp_path, mask, shown):
    pixels = ij.IJ.openImage(str(picture(tmp_path / "mask.tif", mask.astype(np.uint16)))).getProcessor()
    pixels.setMinAndMax(*shown)
    image = ij.IJ.createImage("a", "8-bit black", 30, 20, 1)
    image.setOverlay(ij.gui.Overlay(ij.gui.ImageRoi(0, 0, pixels)))
    ij.io.FileSaver(image).saveAsTiff(str(tmp_path / "a.tif"))
    with pytest.raises(InputError, match=r"a\.tif has lost its values.*16-bit"):
        read_example(tmp_path / "a.tif")


def test_embedding_again_replaces_the_mask_and_keeps_the_users_rois_on_top(tmp_path):
    embed(annotated(tmp_path / "a.tif", [box("ignore", 0, 10, 30, 10)]), MANY, tmp_path / "b.tif")
    embed(tmp_path / "b.tif", squares(1, 2), tmp_path / "c.tif")
    labels = read_example(tmp_path / "c.tif").labels
    assert np.array_equal(labels.instances[0, 0], squares(1, 2))
    assert labels.ignore.sum() == 300


def test_embed_and_extract_from_the_command_line(tmp_path, capsys):
    image, mask = str(annotated(tmp_path / "a.tif")), str(picture(tmp_path / "m.tif", squares(4, 2)))
    assert main(["embed", image, mask, "-o", str(tmp_path / "b.tif")]) == 0
    assert main(["extract", str(tmp_path / "b.tif"), "-o", str(tmp_path / "c.tif")]) == 0
    assert np.array_equal(tifffile.imread(tmp_path / "c.tif"), squares(4, 2))
    assert (
        main(["embed", image, mask, "-o", mask])
        == main(["extract", image, "-o", str(tmp_path / "d.tif")])
        == 1
    )
    errors = capsys.readouterr().err
    assert "is an input" in errors
    assert "no embedded mask" in errors
