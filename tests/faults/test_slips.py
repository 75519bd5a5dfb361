"""Arguments that are easily given the wrong way."""

from pathlib import Path

import numpy as np
import pytest

import unet_fiji_bridge as bridge
from tests.drawn import annotated, box, dots
from unet_fiji_bridge.synthetic import nuclei

PAIRS = [nuclei(np.random.default_rng(seed), (96, 96), 12) for seed in range(3)]
IMAGES, LABELS = map(list, zip(*PAIRS, strict=True))


@pytest.mark.parametrize("arguments", [(IMAGES, LABELS), PAIRS[0]], ids=["lists", "arrays"])
def test_labels_in_place_of_the_output_are_shown_their_place(arguments):
    with pytest.raises(bridge.InputError, match=r"train\(\(images, labels\)"):
        bridge.train(*arguments)


@pytest.mark.parametrize("data", [PAIRS[0][::-1], (tuple(IMAGES[:2]), tuple(LABELS[:2]))])
def test_an_image_is_not_taken_for_labels(data):
    with pytest.raises(bridge.InputError, match="looks like an image and not like labels"):
        bridge.train(data)


@pytest.mark.parametrize("labels", [np.arange(1600).reshape(40, 40), np.indices((40, 40)).sum(axis=0)])
def test_single_pixels_and_thin_lines_are_labels(capsys, labels):
    bridge.inspect((labels, labels))
    assert "would stop" not in capsys.readouterr().out


def test_labels_that_are_missing_are_named():
    with pytest.raises(bridge.InputError, match="label array of array 1"):
        bridge.train((IMAGES[0], None))


def test_a_stack_of_separate_label_images_is_not_a_volume():
    (example,) = bridge.inspect((np.stack(IMAGES), np.stack(LABELS)))
    assert example.labels.dims == 2
    assert example.labels.instances.max() == sum(len(np.unique(labels)) - 1 for labels in LABELS)


def test_a_list_or_an_iterator_of_files_is_several_images(tmp_path):
    paths = [annotated(tmp_path / name, [box("cell")]) for name in ("a.tif", "b.tif")]
    for given in (paths, Path.glob(tmp_path, "*.tif")):
        assert sorted(example.image.name for example in bridge.inspect(given)) == ["a.tif", "b.tif"]


def test_points_beside_outlines_name_the_method_that_takes_both(tmp_path):
    with pytest.raises(bridge.InputError, match=r"a\.tif has points, and also outlines.*--method classic"):
        bridge.train(annotated(tmp_path / "a.tif", [box("cell"), dots("cell", (15, 15))]))


def test_a_typo_in_a_long_line_of_a_prototxt_is_located(tmp_path):
    (tmp_path / "net.prototxt").write_text("\nlayer { " + "top: 'data' " * 50 + "name: conv }")
    with pytest.raises(bridge.InputError, match=r"net\.prototxt: line 2, column 615: Expected string"):
        bridge.train(PAIRS[0], network=tmp_path / "net.prototxt")
