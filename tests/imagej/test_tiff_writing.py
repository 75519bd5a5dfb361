import numpy as np
import pytest
import tifffile

from tests.drawn import box
from unet_fiji_bridge.annotations.sources import open_image
from unet_fiji_bridge.imagej import tiff_writing
from unet_fiji_bridge.imagej.tiff_writing import write_labels, write_tiff


def as_imagej_sees(ij, path):
    image = ij.IJ.openImage(str(path))
    scale, stack = image.getCalibration(), image.getStack()
    planes = range(1, stack.size() + 1)
    luts = [] if image.getBitDepth() == 24 else image.getLuts()
    return {
        "shape": (list(image.getDimensions()), image.getBitDepth(), image.getCompositeMode()),
        "pixels": [np.array(stack.getPixels(n)).tobytes() for n in planes],
        "labels": [stack.getSliceLabel(n).replace(path.name, "") for n in planes],
        "sizes": np.round(
            [scale.pixelWidth, scale.pixelHeight, scale.pixelDepth, scale.frameInterval], 9
        ).tolist(),
        "units": (scale.getUnit(), scale.getZUnit(), scale.getTimeUnit(), scale.xOrigin, scale.getCValue(7)),
        "luts": [(bytes(lut.getBytes()), lut.min, lut.max) for lut in luts],
        "text": (image.getInfoProperty(), image.getProp("stain")),
    }


@pytest.mark.parametrize(
    ("shape", "bits", "lut"),
    [
        ((1, 1, 1), 8, "fire"),
        ((1, 1, 1), 8, "inverted"),
        ((1, 5, 1), 8, "fire"),
        ((1, 2, 3), 8, "fire"),
        ((1, 1, 5), 16, "green"),
        ((1, 1, 1), 16, "inverted"),
        ((1, 1, 1), 32, "fire"),
        ((3, 1, 1), 8, "fire"),
        ((2, 3, 2), 16, "fire"),
        ((1, 1, 1), 24, None),
        ((1, 3, 1), 24, None),
    ],
)
def test_imagej_sees_the_copy_as_it_saw_the_original(ij, tmp_path, shape, bits, lut):
    image = ij.IJ.createHyperStack("a", 30, 20, *shape, bits)
    stack = image.getStack()
    for n in range(1, stack.size() + 1):
        stack.getProcessor(n).noise(40)
        stack.setSliceLabel(f"plan é {n}", n)
    if lut == "inverted":
        image.getProcessor().invertLut()
    elif lut:
        image.setLut(ij.process.LUT(ij.plugin.LutLoader.getLut(lut), 0, 255))
    if lut:
        image.setDisplayRange(5, 90)
    scale = image.getCalibration()
    scale.pixelWidth, scale.pixelHeight, scale.pixelDepth, scale.frameInterval = 0.65, 0.3, 250, 2.5
    scale.xOrigin = 4
    scale.setUnit("µm")
    scale.setZUnit("nm")
    scale.setTimeUnit("min")
    if bits == 16:
        scale.setFunction(ij.measure.Calibration.STRAIGHT_LINE, [1.0, 0.5], "µM")
    image.setProperty("Info", "Objective = 40×\nsecond line")
    image.setProp("stain", "DAPI")
    ij.io.FileSaver(image).saveAsTiff(str(tmp_path / "a.tif"))

    write_tiff(tmp_path / "b.tif", open_image(tmp_path / "a.tif"), [box("cell")], {"ours": "1"})
    assert as_imagej_sees(ij, tmp_path / "b.tif") == as_imagej_sees(ij, tmp_path / "a.tif")
    assert ij.IJ.openImage(str(tmp_path / "b.tif")).getOverlay().get(0).getName() == "cell"


@pytest.mark.parametrize(
    ("dtype", "value"), [("i1", -5), ("i2", -300), ("i4", 70000), ("u8", 60000), ("f8", 0.25)]
)
def test_types_that_imagej_lacks_keep_their_values(ij, tmp_path, dtype, value):
    write_tiff(tmp_path / "a.tif", open_image(np.full((5, 6), value, dtype)))
    assert ij.IJ.openImage(str(tmp_path / "a.tif")).getStatistics().mean == value


@pytest.mark.parametrize("one_directory", [False, True])
def test_a_stack_opens_as_slices_with_the_given_pixel_size(ij, tmp_path, monkeypatch, one_directory):
    if one_directory:
        monkeypatch.setattr(tiff_writing, "ONE_DIRECTORY_FROM_BYTES", 1000)
    labels = np.arange(5 * 30 * 30, dtype=np.int32).reshape(1, 5, 30, 30)
    write_labels(tmp_path / "a.tif", labels, open_image(labels[0], axes="ZYX", pixel_size="2,0.5,0.5"))
    image = ij.IJ.openImage(str(tmp_path / "a.tif"))
    assert (list(image.getDimensions()), image.getStack().getVoxel(29, 29, 4)) == ([30, 30, 1, 5, 1], 4499)
    assert (image.getCalibration().pixelWidth, image.getCalibration().pixelDepth) == (0.5, 2)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        assert len(tiff.pages) == (1 if one_directory else 5)


def test_more_than_65535_labels_stay_apart(ij, tmp_path):
    labels = np.arange(300 * 300, dtype=np.int32).reshape(1, 1, 300, 300)
    write_labels(tmp_path / "a.tif", labels, open_image(labels[0, 0]))
    assert np.array_equal(ij.IJ.openImage(str(tmp_path / "a.tif")).getProcessor().getPixels(), labels.ravel())
