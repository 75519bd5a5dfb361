import shutil
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from cyclopts import App

from unet_fiji_bridge import InputError, blobs
from unet_fiji_bridge.cli import blobs as command_line
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Kind, Roi

DATA = Path(__file__).parents[1] / "data" / "freiburg"
MODEL_2D, MODEL_3D = DATA / "tiny2d.modeldef.h5", DATA / "tiny3d.modeldef.h5"
CELLS = DATA / "touching2d.tif"
ARRAYS = ("data", "labels", "weights", "weights2")


def arrays_in(path):
    with h5py.File(path) as file:
        return {name: file[name][()] for name in ARRAYS}


def assert_same(found, expected):
    np.testing.assert_array_equal(found["labels"], expected["labels"], strict=True)
    for name in ("data", "weights", "weights2"):
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=1e-3, err_msg=name, strict=True)


@pytest.fixture
def model(tmp_path):
    return shutil.copyfile(MODEL_2D, tmp_path / "model.h5")


@pytest.mark.parametrize(
    "case", ["touching2d", "multiclass2d", "points2d", "mask2d", "rescaled2d", "downscaled2d", "instances3d"]
)
def test_agrees_with_the_plugin(case):
    found = blobs(DATA / f"{case}.tif", model=MODEL_3D if "3d" in case else MODEL_2D)
    assert_same(vars(found), arrays_in(DATA / f"{case}.blobs.h5"))


def test_a_mask_read_as_classes_agrees_with_the_plugin():
    found = blobs(DATA / "mask2d.tif", model=MODEL_2D, labels_are="classes")
    assert_same(vars(found), arrays_in(DATA / "mask2d-classes.blobs.h5"))


def test_rescaling_in_z_agrees_with_the_plugin_until_the_slice_that_it_never_reads():
    found = vars(blobs(DATA / "rescaled3d.tif", model=MODEL_3D))
    expected = arrays_in(DATA / "rescaled3d.blobs.h5")
    assert_same(found | {"data": found["data"][:, :, :17]}, expected | {"data": expected["data"][:, :, :17]})


def test_a_time_series_agrees_with_the_plugin(public_data):
    folder = public_data / "freiburg/finetune2d-frames"
    found = blobs(folder / "timelapse2d.tif", model=MODEL_2D)
    assert_same(vars(found), arrays_in(next(folder.glob("*_train_0.h5"))))


def test_the_file_has_the_plugins_layout(tmp_path):
    blobs(DATA / "instances3d.tif", model=MODEL_3D, output=tmp_path / "out.h5")
    assert_same(arrays_in(tmp_path / "out.h5"), arrays_in(DATA / "instances3d.blobs.h5"))
    with h5py.File(tmp_path / "out.h5") as ours, h5py.File(DATA / "instances3d.blobs.h5") as theirs:
        for name in (*ARRAYS, "conversionParameters"):
            assert set(ours[name].attrs) == set(theirs[name].attrs)
            for key, value in theirs[name].attrs.items():
                assert ours[name].attrs[key].dtype == value.dtype
                assert ours[name].attrs[key].tolist() == pytest.approx(value.tolist())


def test_options_override_the_model_which_overrides_the_defaults(model):
    with h5py.File(model, "a") as file:
        file["unet_param/pixelwise_loss_weights/foregroundBackgroundRatio"][()] = 0.25
    assert np.unique(blobs(CELLS, model=model).weights2).tolist() == [0, 0.25, 1]
    found = blobs(CELLS, model=model, background_weight=0.5, border_weight=0, normalization="standard")
    assert np.unique(found.weights2).tolist() == [0, 0.5, 1]
    assert found.weights.max() == pytest.approx(1)
    assert (found.data.std(), found.conversion.normalization_type) == (pytest.approx(1), 2)


@pytest.mark.parametrize("image", ["multiclass2d.tif", "points2d.tif"])
def test_classes_take_the_models_order_or_the_given_one(model, image):
    plain = blobs(DATA / image, model=model)
    _, first, second = plain.conversion.class_names
    with h5py.File(model, "a") as file:
        file["unet_param"].pop("classNames", None)
        file["unet_param/classNames"] = np.array(["Background", second, "other", first], "S")
    labels = plain.labels.astype(int)
    assert (blobs(DATA / image, model=model).labels == np.array([0, 3, 1])[labels]).all()
    given = blobs(DATA / image, model=model, classes=f"{second},{first}")
    assert (given.labels == np.array([0, 2, 1])[labels]).all()


def test_a_2d_model_takes_a_stack_slice_by_slice():
    stack = Image(np.zeros((1, 1, 3, 8, 8), np.uint8), voxel_size_um=(2, 0.5, 0.5))
    found = blobs((stack, [Roi(Kind.RECTANGLE, box=(1, 1, 2, 3), position=2)]), model=MODEL_2D)
    assert found.labels.sum(axis=(1, 2, 3)).tolist() == [0, 6, 0]
    assert found.weights.any(axis=(1, 2, 3)).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"pixel_size": 500}, "20 times apart"),
        ({"element_size": "0,5"}, "--element-size"),
        ({"dims": 3}, "is a 2D model"),
        ({"classes": "nucleus"}, "has the classes cell"),
        ({"sigma": 3}, "no option 'sigma'"),
        ({"normalization": "best"}, "min-max"),
        ({"model": MODEL_3D}, "one slice"),
        ({"model": DATA / "touching2d.blobs.h5"}, "not a model definition"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        blobs(CELLS, output=tmp_path / "out.h5", **{"model": MODEL_2D} | options)
    assert not list(tmp_path.iterdir())


def test_inputs_are_not_overwritten(tmp_path, model):
    image = shutil.copyfile(CELLS, tmp_path / "cells.tif")
    for output in (image, model):
        with pytest.raises(InputError, match="is an input"):
            blobs(image, model=model, output=output)


def test_command_line(tmp_path):
    app = App(default_command=command_line.blobs, result_action="return_value")
    arguments = [CELLS, "--model", MODEL_2D, "-o", tmp_path / "out.h5", "--element-size", "1", "--antialias"]
    app(list(map(str, arguments)), exit_on_error=False)
    assert arrays_in(tmp_path / "out.h5")["data"].shape == (1, 1, 40, 48)


def test_torch_is_not_loaded():
    script = "import sys; from unet_fiji_bridge import blobs; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
