import json
import shutil
from dataclasses import asdict
from pathlib import Path

import h5py
import numpy as np
import pytest

import unet_fiji_bridge as bridge
from unet_fiji_bridge.values.model import Model

IMAGE = np.zeros((8, 8))
VERSION_1 = Path(__file__).parent / "data" / "format-1"


@pytest.fixture
def file(tmp_path):
    with h5py.File(shutil.copyfile(VERSION_1 / "objects.h5", tmp_path / "model.h5"), "r+") as opened:
        yield opened


def refusal(file):
    path = file.filename
    file.close()
    with pytest.raises(bridge.InputError) as raised:
        bridge.segment(IMAGE, model=path)
    assert "model.h5" in str(raised.value)
    return str(raised.value)


def test_a_model_comes_back_as_it_was_saved(tmp_path):
    arrays = {"a/b": np.arange(6.0).reshape(2, 3), "count": np.array(3), "none": np.zeros(0)}
    model = Model(
        "fast",
        "points",
        ("é", "=b"),
        2,
        3,
        (None, 0.5, 0.5),
        {"x": [1]},
        arrays,
        {"loss": [(0.1, 2.0)]},
        "m.h5",
    )
    bridge.save_model(model, tmp_path / "m.h5")
    np.testing.assert_equal(asdict(bridge.load_model(tmp_path / "m.h5")), asdict(model))


@pytest.mark.parametrize(
    ("name", "image"), [("objects", "plane"), ("points", "plane"), ("classic", "plane"), ("volume", "stack")]
)
def test_format_1_predicts_what_it_did_when_it_was_released(name, image):
    """The files are never made again: users' models are not either."""
    with np.load(VERSION_1 / "recorded.npz") as recorded:
        found = bridge.detect(recorded[image], model=VERSION_1 / f"{name}.h5", precision="float32")
        np.testing.assert_allclose(found.points.positions_px, recorded[name], atol=0.05)


def test_a_later_format_asks_for_an_upgrade(file):
    file.attrs["format_version"] = 2
    assert "Upgrade" in refusal(file)


def test_missing_weights_are_not_left_random(file):
    del file["arrays/head.bias"]
    assert "head.bias are missing" in refusal(file)


def test_weights_that_are_not_numbers_are_refused(file):
    file["arrays/head.bias"][0] = np.nan
    assert "finite" in refusal(file)


def test_a_model_cannot_make_us_read_another_file(file):
    file["arrays/extra"] = h5py.ExternalLink(VERSION_1 / "objects.h5", "arrays")
    assert "other files" in refusal(file)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "os.system"}, "this release lacks"),
        ({"channels": 10**9}, "do not fit"),
        ({"dims": 4}, "dims"),
        ({"voxel_size_um": [None, 0, 0]}, "voxel_size_um"),
        ({"settings": {}}, "architecture"),
    ],
)
def test_a_wrong_description_is_refused(file, change, message):
    file["description"][()] = json.dumps(json.loads(file["description"][()]) | change)
    assert message in refusal(file)


def test_a_flipped_bit_in_the_weights_is_noticed(file):
    offset = file["arrays/head.weight"].id.get_chunk_info(0).byte_offset
    path = Path(file.filename)
    file.close()
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)
    with pytest.raises(bridge.InputError, match="damaged"):
        bridge.load_model(path)
