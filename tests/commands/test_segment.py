import csv
import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import tifffile

import unet_fiji_bridge as bridge
from unet_fiji_bridge.synthetic import nuclei

IMAGE, _ = nuclei(np.random.default_rng(5), (120, 150), 15)


def save(path, pixels=IMAGE):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    return path


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def test_imagej_opens_the_result_with_one_named_roi_for_each_object(ij, nuclei_model, tmp_path):
    bridge.segment(save(tmp_path / "cells.tif"), tmp_path / "out", model=nuclei_model)
    assert names_in(tmp_path / "out") == ["cells.csv", "cells.labels.tif", "cells.overlay.tif"]
    labels = tifffile.imread(tmp_path / "out/cells.labels.tif")
    rows = list(csv.DictReader((tmp_path / "out/cells.csv").read_text().splitlines()))
    opened = ij.IJ.openImage(str(tmp_path / "out/cells.overlay.tif"))
    assert opened.getCalibration().pixelWidth == 0.5
    assert opened.getOverlay().size() == len(rows) == labels.max() > 5

    painted = ij.process.ShortProcessor(150, 120)
    for number, (roi, row) in enumerate(zip(opened.getOverlay().toArray(), rows, strict=True), 1):
        assert roi.getName() == f"Foreground#{number}"
        opened.setRoi(roi)
        assert opened.getStatistics(ij.measure.Measurements.AREA).area == float(row["area_um2"])
        painted.setValue(number)
        painted.fill(roi)
    np.testing.assert_array_equal(np.array(painted.getPixels()).reshape(labels.shape), labels)


def test_one_image_gives_a_result_and_a_list_gives_a_list(nuclei_model):
    one = bridge.segment(IMAGE, model=nuclei_model)
    both = bridge.segment([IMAGE, IMAGE[::-1]], model=bridge.load_model(nuclei_model))
    np.testing.assert_array_equal(both[0].labels, one.labels)
    assert len(both) == 2


def test_grey_saved_as_rgb_is_grey(nuclei_model, tmp_path):
    grey = (IMAGE // 4).clip(0, 255).astype(np.uint8)
    PIL.Image.fromarray(grey).convert("RGB").save(tmp_path / "rgb.png")
    expected = bridge.segment(grey, model=nuclei_model).labels
    np.testing.assert_array_equal(
        bridge.segment(tmp_path / "rgb.png", tmp_path, model=nuclei_model).labels, expected
    )


def test_inputs_with_one_stem_keep_their_own_results(nuclei_model, tmp_path):
    inputs = [save(tmp_path / name) for name in ("a/x.tif", "b/X.tif", "b/y.tif", "b/y.tiff", "b/z.tif")]
    bridge.segment(inputs, tmp_path / "out", model=nuclei_model)
    tables = [name for name in names_in(tmp_path / "out") if name.endswith(".csv")]
    assert tables == ["a_x.csv", "b_X.csv", "y_tif.csv", "y_tiff.csv", "z.csv"]


def test_a_bad_file_does_not_stop_the_others(nuclei_model, tmp_path):
    save(tmp_path / "in/a.tif"), save(tmp_path / "in/c.tif")
    (tmp_path / "in/b.tif").write_text("not an image")
    with pytest.raises(bridge.InputError, match=r"1 of 3 images were skipped.*b\.tif"):
        bridge.segment(tmp_path / "in", tmp_path / "out", model=nuclei_model)
    assert {name.split(".")[0] for name in names_in(tmp_path / "out")} == {"a", "c"}


def test_a_second_run_on_a_folder_does_not_segment_the_results(nuclei_model, tmp_path):
    save(tmp_path / "a.tif")
    for _ in range(2):
        assert len(bridge.segment(tmp_path, tmp_path, model=nuclei_model)) == 1


def test_one_input_is_not_overwritten_by_the_result_of_another(nuclei_model, tmp_path):
    inputs = [save(tmp_path / "a.tif"), save(tmp_path / "a.labels.tif")]
    with pytest.raises(bridge.InputError, match="is an input"):
        bridge.segment(inputs, tmp_path, model=nuclei_model)
    np.testing.assert_array_equal(tifffile.imread(inputs[1]), IMAGE)


@pytest.mark.parametrize("command", ["segment", "detect"])
@pytest.mark.parametrize("name", ["a.csv", "a.overlay.tif"])
def test_a_file_of_the_user_with_the_name_of_a_result_is_kept(nuclei_model, tmp_path, command, name):
    (tmp_path / name).write_text("X,Y\n3,4\n")
    with pytest.raises(bridge.InputError, match="not replaced"):
        getattr(bridge, command)(save(tmp_path / "a.tif"), tmp_path, model=nuclei_model)
    assert names_in(tmp_path) == [name, "a.tif"]
    assert (tmp_path / name).read_text() == "X,Y\n3,4\n"


def test_a_model_file_that_changed_is_read_again(nuclei_model, tmp_path):
    path = shutil.copy(nuclei_model, tmp_path / "model.h5")
    assert bridge.segment(IMAGE, model=path).class_names == ("Foreground",)
    bridge.save_model(replace(bridge.load_model(path), class_names=("nucleus",)), path)
    assert bridge.segment(IMAGE, model=path).class_names == ("nucleus",)


def test_detect_gives_the_centroids_of_a_model_for_outlines(nuclei_model, tmp_path):
    objects = bridge.segment(IMAGE, model=nuclei_model).table
    bridge.detect(save(tmp_path / "cells.tif"), tmp_path, model=nuclei_model)
    rows = list(csv.DictReader((tmp_path / "cells.csv").read_text().splitlines()))
    # ImageJ's centroids count from the pixel's corner, and points from its centre.
    assert [float(row["x_px"]) for row in rows] == pytest.approx(
        [row["centroid_x_px"] - 0.5 for row in objects]
    )
    assert [float(row["y_um"]) for row in rows] == pytest.approx([float(row["y_px"]) / 2 for row in rows])
