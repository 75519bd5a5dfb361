"""Images and annotations at the edge of what makes sense, through whole commands."""

import csv
from pathlib import Path

import numpy as np
import pytest
import tifffile

import unet_fiji_bridge as bridge
from tests.drawn import annotated, box
from unet_fiji_bridge.synthetic import nuclei

IMAGE, LABELS = nuclei(np.random.default_rng(0), (64, 64), 6)
WITH_HOLES = IMAGE.astype(np.float32)
WITH_HOLES[tuple(np.argwhere(LABELS == 0)[::200].T)] = np.nan
EMPTY = {
    "constant": np.full((64, 64), 700, np.uint16),
    "one pixel": np.ones((1, 1), np.uint8),
    "one column": np.full((64, 1), 9, np.uint8),
    "one row": np.full((1, 64), 9, np.uint8),
    "all NaN": np.full((40, 40), np.nan, np.float32),
    "noise": np.random.default_rng(0).poisson(100, (128, 128)).astype(np.uint16),
}
SMALL_CLASSIC = {"method": "classic", "levels": 1, "width": 2, "tile_size": 20}
each_model = pytest.mark.parametrize("model", ["fast.h5", "classic.h5"])


@each_model
@pytest.mark.parametrize("command", [bridge.segment, bridge.detect])
def test_an_image_without_objects_gives_a_table_without_rows(lab, model, command):
    for name, pixels in EMPTY.items():
        tifffile.imwrite(f"{name}.tif", pixels)
        command(f"{name}.tif", "out", model=model)
        (headings,) = csv.reader(Path(f"out/{name}.csv").read_text(encoding="utf-8-sig").splitlines())
        assert "class" in headings
        assert Path(f"out/{name}.overlay.tif").exists()


@each_model
@pytest.mark.parametrize(
    "pixels",
    [(IMAGE // 4).astype(np.uint8), IMAGE * 60, IMAGE / 65535, IMAGE.astype(np.int16) - 2000, WITH_HOLES],
    ids=["8-bit", "16-bit", "float", "signed", "NaN"],
)
def test_the_pixel_type_does_not_change_the_objects(lab, model, pixels):
    usual = bridge.segment(IMAGE, model=model).labels
    assert usual.max() >= 4
    scores = bridge.evaluate((IMAGE, usual), against=bridge.segment(pixels, model=model).labels).overall
    assert scores.segmentation[0.9].ap == 1


@pytest.mark.parametrize("options", [{}, SMALL_CLASSIC], ids=["fast", "classic"])
@pytest.mark.parametrize("name", ["constant", "one column", "all NaN"])
def test_a_degenerate_image_does_not_ruin_a_training(options, name):
    labels = np.zeros(EMPTY[name].shape, int)
    labels[10:20, :10] = 1
    model = bridge.train((EMPTY[name], labels), steps=1, device="cpu", **options)
    assert all(np.isfinite(array).all() for array in model.arrays.values())


def test_annotations_that_are_all_ignore_teach_and_judge_nothing(lab):
    path = annotated(lab / "a.tif", [box("cell"), box("ignore", 0, 0, 30, 20)])
    with pytest.raises(bridge.InputError, match="nothing to learn"):
        bridge.train(path)
    assert bridge.evaluate(path, model="fast.h5").overall.segmentation[0.5] == (0, 0, 0)


def test_more_than_65535_objects_stay_apart(lab):
    labels = np.arange(1, 1 + 260 * 260).reshape(260, 260)
    bridge.rasterize((np.zeros(labels.shape, np.uint8), labels), "many.tif")
    np.testing.assert_equal(tifffile.imread("many.tif"), labels)
    scores = bridge.evaluate((np.zeros(labels.shape, np.uint8), labels), against="many.tif").overall
    assert scores.segmentation[0.9] == (67_600, 0, 0)
