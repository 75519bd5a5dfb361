"""The functions for pyimagej scripts, on the ImagePlus of plain ImageJ."""

import numpy as np
import pytest
import tifffile
import xarray

import unet_fiji_bridge as bridge
from tests.fiji.driver import overlay_in, shapes
from unet_fiji_bridge import fiji
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.image_plus import read_image_plus
from unet_fiji_bridge.imagej.images import read_image


@pytest.mark.parametrize(
    ("dtype", "axes"), [("u1", "YX"), ("u2", "TZCYX"), ("i2", "ZYX"), ("f4", "TYX"), ("u1", "ZYXS")]
)
def test_an_image_plus_is_read_as_its_file_is(ij, tmp_path, dtype, axes):
    shape = [{"T": 2, "Z": 4, "C": 3, "Y": 5, "X": 6, "S": 3}[axis] for axis in axes]
    pixels = np.random.default_rng(0).integers(-30000, 30000, shape).astype(dtype)
    metadata = {"axes": axes, "unit": "nm", "spacing": 700, "finterval": 7, "tunit": "min"}
    tifffile.imwrite(tmp_path / "a.tif", pixels, imagej=True, resolution=(0.25, 0.5), metadata=metadata)
    live, saved = read_image_plus(ij.IJ.openImage(str(tmp_path / "a.tif"))), read_image(tmp_path / "a.tif")
    assert live.pixels.dtype == dtype
    assert np.array_equal(live.pixels, saved.pixels)
    assert live.voxel_size_um[1:] == (0.002, 0.004)
    assert live.frame_interval_s == 420


def test_segment_gives_what_the_files_hold(ij, pictures, nuclei_model, tmp_path):
    options = {"model": nuclei_model, "channel": 2, "probabilities": True}
    expected = bridge.segment(pictures / "series.tif", tmp_path, **options)
    imp = ij.IJ.openImage(str(pictures / "series.tif"))
    imp.getCalibration().xOrigin = 4
    labels, overlay, table = found = fiji.segment(imp, **options)

    assert shapes(overlay.toArray()) == overlay_in(tmp_path / "series.overlay.tif")
    assert list(table.getColumn("area_um2")) == [row["area_um2"] for row in expected.table]
    assert np.array_equal(read_image_plus(labels).pixels[:, 0], expected.labels)
    assert np.array_equal(read_image_plus(found.probabilities).pixels, expected.probabilities)
    assert list(labels.getDimensions()) == [128, 96, 1, 3, 2]
    own = labels.getCalibration()
    assert (own.pixelWidth, own.pixelDepth, own.frameInterval, own.xOrigin) == (0.5, 2, 60, 4)
    assert own.getUnit() == imp.getCalibration().getUnit()
    assert imp.getOverlay() is None


def test_segment_takes_the_general_model_unless_given_another(ij, pictures):
    labels = fiji.segment(ij.IJ.openImage(str(pictures / "plain.tif"))).labels
    expected = bridge.segment(pictures / "plain.tif", model="general").labels
    assert expected.any()
    assert np.array_equal(read_image_plus(labels).pixels.squeeze(), expected)


def test_detect_gives_points_on_the_objects(ij, pictures, nuclei_model):
    imp = ij.IJ.openImage(str(pictures / "plain.tif"))
    overlay, table = fiji.detect(imp, model=nuclei_model)
    labels = bridge.segment(pictures / "plain.tif", model=nuclei_model).labels
    hit = [labels[point.y, point.x] for point in overlay.get(0).getContainedPoints()]
    assert sorted(hit) == list(range(1, table.size() + 1))


def test_an_xarray_is_read_by_the_names_of_its_dimensions(ij, pictures, nuclei_model):
    frames = tifffile.imread(pictures / "series.tif")[:, 0, 1]
    columns = xarray.Variable("col", np.arange(128) / 2, {"units": "µm"})
    array = xarray.DataArray(frames, {"col": columns}, ("t", "row", "col")).transpose("col", "t", "row")
    labels = fiji.segment(array, model=nuclei_model).labels
    expected = bridge.segment(frames, model=nuclei_model, axes="TYX").labels
    assert np.array_equal(read_image_plus(labels).pixels[:, 0, 0], expected)
    assert (labels.getNFrames(), labels.getCalibration().pixelWidth) == (2, 0.5)


def test_train_learns_from_live_overlays_as_from_their_files(ij, pictures):
    paths = sorted((pictures / "annotated").iterdir())
    live = fiji.train([ij.IJ.openImage(str(path)) for path in paths], steps=2)
    saved = bridge.train(paths, steps=2)
    assert live.class_names == ("nucleus",)
    assert all(np.array_equal(live.arrays[name], saved.arrays[name]) for name in saved.arrays)


def test_an_image_without_overlay_is_not_taken_for_background(ij, pictures):
    with pytest.raises(InputError, match="no overlay"):
        fiji.train(ij.IJ.openImage(str(pictures / "plain.tif")), steps=1)
