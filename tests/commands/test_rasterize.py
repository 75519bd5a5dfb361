from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.drawn import annotated, box, dots, picture, squares
from unet_fiji_bridge import rasterize
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.errors import InputError


def test_every_reference_overlay_gives_the_labels_that_imagej_painted(public_data, tmp_path):
    references = sorted((public_data / "imagej-fills").glob("*.expected.tif"))
    assert len(references) == 12
    for expected in references:
        image = expected.with_name(expected.name.replace(".expected", ""))
        assert main(["rasterize", str(image), "-o", str(tmp_path / "out.tif")]) == 0
        assert np.array_equal(tifffile.imread(tmp_path / "out.tif"), tifffile.imread(expected)), image.name


def test_a_roi_set_gives_the_labels_that_imagej_painted():
    fills = Path(__file__).parents[1] / "data/imagej-fills"
    expected = tifffile.imread(fills / "composite.expected.tif")
    assert np.array_equal(rasterize(np.zeros_like(expected), rois=fills / "composite.zip"), expected)


def test_points_are_single_pixels_after_the_areas():
    labels = rasterize((squares(), [dots("spot", (3, 3), (20.6, 10)), box("cell")]))
    assert (labels[2, 2], labels[3, 3], labels[10, 21], np.count_nonzero(labels)) == (1, 2, 3, 13)


def test_doubts_about_classes_do_not_stop_it():
    assert rasterize((squares(), [box("cell1"), box("cell2", x=10), box(x=20)])).max() == 3


def test_no_input_is_overwritten_and_the_output_is_a_tiff(tmp_path):
    image, labels = annotated(tmp_path / "a.tif"), picture(tmp_path / "b.tif", squares(5))
    for output, message in (
        (image, "is an input"),
        (labels, "is an input"),
        (tmp_path / "c.png", r"ends in \.tif"),
    ):
        with pytest.raises(InputError, match=message):
            rasterize(image, output, rois=labels)
