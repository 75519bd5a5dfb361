import numpy as np
import pytest
import tifffile

from tests.drawn import annotated
from unet_fiji_bridge.annotations.sources import open_image
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.units import micrometres_per

UNKNOWN = (None, None, None)


@pytest.mark.parametrize(
    ("spellings", "micrometres"),
    [
        (["um", "\u00b5m", "\u03bcm", r"\u00B5m", "micron", "Microns", "micrometer", "micromètres"], 1),
        (["nm", "nanometer", "Nanometres"], 1e-3),
        (["pm", "pikometer"], 1e-6),
        (["mm", "millimeter"], 1e3),
        (["cm", "centimeter"], 1e4),
        (["m", "meter"], 1e6),
        (["Å", "\u212b", "Ångström"], 1e-4),
        (["inch", "inches", "in"], 25400),
    ],
)
def test_spellings_of_a_length(spellings, micrometres):
    assert {micrometres_per(unit) for unit in spellings} == {micrometres}


def test_calibration_set_in_imagej(ij, tmp_path):
    image = ij.IJ.createHyperStack("a", 30, 20, 1, 3, 2, 8)
    scale = image.getCalibration()
    scale.pixelWidth, scale.pixelHeight, scale.pixelDepth, scale.frameInterval = 0.25, 0.5, 300, 1.5
    scale.setUnit("µm")
    scale.setZUnit("nm")
    scale.setTimeUnit("min")
    ij.io.FileSaver(image).saveAsTiff(str(tmp_path / "a.tif"))
    read = open_image(tmp_path / "a.tif")
    assert (read.voxel_size_um, read.frame_interval_s) == (pytest.approx((0.3, 0.5, 0.25)), 90)


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ({}, UNKNOWN),
        ({"resolution": (2, 2), "spacing": 3}, UNKNOWN),
        ({"unit": "pixels"}, UNKNOWN),
        ({"unit": "inch", "resolution": (300, 300)}, UNKNOWN),
        ({"unit": "microns", "resolution": (1, 1)}, (None, 1, 1)),
        ({"unit": "mm", "resolution": (10, 10)}, (None, 100, 100)),
    ],
)
def test_uncalibrated_and_a_missing_z_step_are_states_of_their_own(tmp_path, description, expected):
    assert open_image(annotated(tmp_path / "a.tif", [], "ZYX", (3,), **description)).voxel_size_um == expected


@pytest.mark.parametrize(
    ("count", "unit", "expected"),
    [
        (72, "inch", None),
        (1200, "inch", None),
        (118, "centimeter", None),
        (50800, "inch", 0.5),
        (20000, "centimeter", 0.5),
    ],
)
def test_print_resolutions_are_not_a_calibration(tmp_path, count, unit, expected):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 5)), resolution=(count, count), resolutionunit=unit)
    assert open_image(tmp_path / "a.tif").voxel_size_um[2] == pytest.approx(expected)


def test_ome_sizes_have_their_own_units(tmp_path):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
    metadata = {"axes": "ZYX", "TimeIncrement": 20, "TimeIncrementUnit": "ms", **sizes}
    tifffile.imwrite(tmp_path / "a.ome.tif", np.zeros((2, 5, 5), np.uint8), metadata=metadata)
    image = open_image(tmp_path / "a.ome.tif")
    assert (image.voxel_size_um, image.frame_interval_s) == ((2, 0.5, 0.25), 0.02)


def test_an_unknown_unit_is_refused_until_a_pixel_size_is_given(tmp_path):
    path = annotated(tmp_path / "a.tif", unit="furlong")
    with pytest.raises(InputError, match=r"'furlong'.*--pixel-size"):
        open_image(path)
    assert open_image(path, pixel_size=2).voxel_size_um == (None, 2, 2)


def test_decimal_commas_in_the_description(tmp_path):
    description = "ImageJ=1.53t\nunit=um\nspacing=2,5\nfinterval=1,5\ntunit=min\n"
    pixels = np.zeros((6, 10), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, description=description, resolution=(2, 2), metadata=None)
    image = open_image(tmp_path / "a.tif")
    assert (image.voxel_size_um, image.frame_interval_s) == ((2.5, 0.5, 0.5), 90)
