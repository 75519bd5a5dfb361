import csv
import shutil
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import tifffile

import unet_fiji_bridge as bridge
from tests.drawn import saved_again
from unet_fiji_bridge.imagej.roi_files import read_roi_file, write_roi_set
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.unet.fast.prediction import Predictor

IMAGE, _ = nuclei(np.random.default_rng(5), (120, 150), 15)


def save(path, pixels=IMAGE):
    path.parent.mkdir(exist_ok=True)
    tifffile.imwrite(path, pixels, imagej=True, resolution=(2, 2), metadata={"unit": "um"})
    return path


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".receipt")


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


def edit_labels(ij, folder):
    image = ij.IJ.openImage(str(folder / "a.labels.tif"))
    image.getProcessor().set(0, 0, 77)
    assert ij.io.FileSaver(image).saveAsTiff(str(folder / "a.labels.tif"))


def edit_table(change):
    def edit(ij, folder):
        lines = (folder / "a.csv").read_bytes().splitlines(keepends=True)
        (folder / "a.csv").write_bytes(b"".join(change(lines)))

    return edit


EDITS = {
    "a label": edit_labels,
    "a class": edit_table(
        lambda lines: [lines[0], lines[1].replace(b"Foreground", b"Backgroun_"), *lines[2:]]
    ),
    "a row fewer": edit_table(lambda lines: lines[:-1]),
    "a column more": edit_table(lambda lines: [line.rstrip() + b",note\r\n" for line in lines]),
    "a ROI fewer": lambda ij, folder: write_roi_set(
        folder / "a.rois.zip", read_roi_file(folder / "a.rois.zip")[1:]
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_result_is_not_replaced(ij, nuclei_model, tmp_path, edit):
    for _ in range(2):
        bridge.segment(save(tmp_path / "a.tif"), tmp_path, model=nuclei_model, roi_set=True)
    EDITS[edit](ij, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(bridge.InputError, match="has been edited"):
        bridge.segment(tmp_path / "a.tif", tmp_path, model=nuclei_model, roi_set=True, min_size=300)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_labels_that_imagej_only_saved_again_are_replaced(ij, nuclei_model, tmp_path):
    bridge.segment(save(tmp_path / "a.tif"), tmp_path, model=nuclei_model)
    saved_again(ij, tmp_path / "a.labels.tif").replace(tmp_path / "a.labels.tif")
    bridge.segment(tmp_path / "a.tif", tmp_path, model=nuclei_model, min_size=10**6)
    assert not tifffile.imread(tmp_path / "a.labels.tif").any()


@pytest.mark.parametrize("error", [MemoryError(), RuntimeError("codec")], ids=repr)
def test_an_unexpected_error_does_not_stop_the_others(nuclei_model, tmp_path, monkeypatch, error):
    call = Predictor.__call__

    def failing(self, image):
        if image.name == "b.tif":
            raise error
        return call(self, image)

    monkeypatch.setattr(Predictor, "__call__", failing)
    with pytest.raises(bridge.InputError, match=r"1 of 3 images were skipped.*b\.tif.*(memory|codec)"):
        bridge.segment([save(tmp_path / f"{name}.tif") for name in "abc"], tmp_path, model=nuclei_model)
    assert [path.stem for path in sorted(tmp_path.glob("*.csv"))] == ["a", "c"]


@pytest.mark.parametrize("nested", [IMAGE.tolist(), list(IMAGE), [1, 2]], ids=["lists", "rows", "numbers"])
def test_a_nested_list_gets_one_message(nuclei_model, capsys, nested):
    with pytest.raises(bridge.InputError, match=r"numpy\.array"):
        bridge.segment(nested, model=nuclei_model)
    assert not capsys.readouterr().out


def test_the_general_model_takes_the_grey_value_of_a_colour_image(nuclei_model, capsys):
    grey = (IMAGE // 8).clip(0, 120).astype(np.uint8)
    colour = np.stack([0 * grey, grey, 2 * grey], axis=-1)
    result = bridge.segment(colour)
    assert "grey value" in capsys.readouterr().out
    np.testing.assert_array_equal(result.labels, bridge.segment(grey).labels)
    assert result.table[0]["mean_ch3"] == 2 * result.table[0]["mean_ch2"] > 0
    for pixels, options in ((colour, {"model": nuclei_model}), (colour[..., 1:], {})):
        with pytest.raises(bridge.InputError, match="--channel"):
            bridge.segment(pixels, **options)
