import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from tests import assays
from unet_fiji_bridge import InputError, load_model, save_model, segment, train
from unet_fiji_bridge.annotations.sources import open_image, read_examples
from unet_fiji_bridge.annotations.wounds import as_drawn
from unet_fiji_bridge.values.roi import Kind, Roi

WOUND = assays.strip(83, 25)
PICTURE = assays.photograph(WOUND)


def found(image=PICTURE, model=None, **options):
    return segment(image, model=model or assays.model("wound"), **options).labels > 0


@pytest.mark.parametrize(("drawn", "expected", "count"), [("wound", WOUND, 1), ("cells", ~WOUND, 2)])
def test_segment_returns_what_was_drawn(drawn, expected, count):
    result = segment(PICTURE, model=assays.model(drawn), probabilities=True)
    assert assays.overlap(result.labels > 0, expected) > 0.93
    assert [row["class"] for row in result.table] == [drawn] * count
    assert (
        result.probabilities[0, 0, 0][expected].mean()
        > 0.8
        > 0.2
        > result.probabilities[0, 0, 0][~expected].mean()
    )


def test_saved_model_is_seven_arrays_and_needs_neither_torch_nor_sklearn(tmp_path):
    save_model(assays.model("wound"), tmp_path / "model.h5")
    assert len(load_model(tmp_path / "model.h5").arrays) == 7
    assert (found(model=tmp_path / "model.h5") == found()).all()
    script = (
        "import sys, numpy, unet_fiji_bridge as u; u.segment(numpy.zeros((50, 50)), model=sys.argv[1]);"
        "assert not {'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "model.h5"], check=True)


def test_bit_depth_does_not_matter():
    assert assays.overlap(found(PICTURE.astype(np.uint16) * 200), found()) > 0.999


@pytest.mark.parametrize("wound", [True, False])
def test_a_field_of_one_kind_stays_so(wound):
    assert (found(assays.photograph(np.full(assays.SHAPE, wound))) == wound).all()


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (19, 19)])
def test_images_smaller_than_a_patch(shape):
    assert found(np.zeros(shape, np.uint8), min_size=0).shape == shape


def test_missing_pixels_spoil_nothing_else():
    picture = PICTURE.astype(np.float32)
    picture[5, 5], picture[100, 150] = np.nan, np.inf
    assert assays.overlap(found(picture), WOUND) > 0.93


def test_other_pixel_sizes_are_rescaled_and_absurd_ones_refused():
    model, enlarged = replace(assays.model("wound"), voxel_size_um=(None, 1, 1)), np.ones((3, 3), np.uint8)
    big = found(np.kron(PICTURE, enlarged), model, pixel_size=1 / 3)
    assert assays.overlap(big, np.kron(found(), enlarged) > 0) > 0.98
    with pytest.raises(InputError, match="pixels of 300 µm"):
        found(model=model, pixel_size=300)


def test_an_intersection_keeps_only_what_both_models_find():
    model = assays.model("wound")
    blind = replace(model, arrays={**model.arrays, "combined": np.float32([0, 0, 0, 0, 0, -1e-3])})
    assert found(model=[model, blind]).any()
    assert not found(model=[model, blind], combine="intersection").any()


def test_ignored_areas_teach_nothing():
    """Most of this wound is left undrawn, under `ignore`."""
    rois = [Roi(Kind.RECTANGLE, box=(54, 0, 200, 40), name="wound")]
    rois += [Roi(Kind.RECTANGLE, box=(54, 40, 200, 173), name="ignore")]
    picture = assays.photograph(assays.strip(200))
    misled, model = (train((picture, rois[:n]), method="multicellseg", patch_size=12) for n in (1, 2))
    assert model.settings["patch_size_px"] == 12
    assert assays.overlap(found(model=model), WOUND) > 0.8 > 0.5 > assays.overlap(found(model=misled), WOUND)


def test_validation_images_are_scored(capsys):
    first, second = assays.examples("wound")
    train([first], validation=[second], method="multicellseg")
    assert "Validation F-measure: 0.9" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ([None], {}, "could be the wound or the cells"),
        (["wound", "cells"], {}, "learns one class"),
        (["wound"], {"patch_size": 2}, "at least 4 pixels"),
        (["wound"], {"patch_size": 300}, "is mostly wound"),
        (["wound"], {"resume": True}, "Leave out --resume"),
    ],
)
def test_training_refuses(names, options, message):
    rois = [Roi(Kind.RECTANGLE, box=(100 * n, 0, 60, 213), name=name) for n, name in enumerate(names)]
    with pytest.raises(InputError, match=message):
        train((PICTURE, rois), method="multicellseg", **options)


def test_points_volumes_and_fine_tuning_are_refused():
    points = Roi(Kind.POINTS, np.int32([[5, 5], [9, 9]]), name="cells")
    with pytest.raises(InputError, match="marked with points"):
        train((PICTURE, [points]), method="multicellseg")
    with pytest.raises(InputError, match="--dims 2"):
        train((open_image(np.stack([PICTURE] * 2), axes="ZYX"), np.stack([WOUND] * 2)), method="multicellseg")
    with pytest.raises(InputError, match="Leave out --from"):
        train(assays.examples("wound"), from_=assays.model("wound"))


@pytest.mark.parametrize(
    "damage", [{"arrays": {}}, {"settings": {"patch_size_px": 0}}, {"class_names": ("x",)}]
)
def test_damaged_models_are_named(damage):
    with pytest.raises(InputError, match=r"broken\.h5 is damaged"):
        found(model=replace(assays.model("wound"), name="broken.h5", **damage))


def test_real_image_left_out_of_the_training(public_data):
    """The darkest of the three, where the best published masks score 0.677 for the background."""
    *others, dark = as_drawn(read_examples(public_data / "bbbc019-sn15"), "cells")
    wound, true = ~found(dark.image, train(others, method="multicellseg")), dark.labels.instances[0, 0] == 0
    assert dark.image.name == "DIC_SN_15_L38_Sum16.png"
    assert 2 * (wound & true).sum() / (wound.sum() + true.sum()) > 0.8
