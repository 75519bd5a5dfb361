import contextlib
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.modeldef import read_modeldef

DATA = Path(__file__).parents[1] / "data" / "freiburg"
LOSS = "pixelwise_loss_weights/"


@pytest.fixture
def edited(tmp_path):
    """The plugin's tiny2d with entries of `unet_param` replaced, or removed where the value is None."""

    def edit(changes):
        path = shutil.copyfile(DATA / "tiny2d.modeldef.h5", tmp_path / "renamed.bin")
        with h5py.File(path, "a") as file:
            for name, value in changes.items():
                file["unet_param"].pop(name, None)
                if value is not None:
                    file["unet_param"][name] = value
        return path

    return edit


def test_a_3d_definition_from_the_plugin():
    model = read_modeldef(DATA / "tiny3d.modeldef.h5")
    assert (model.dims, model.element_size_um) == (3, (1, 0.5, 0.5))
    assert model.downsample_factor == (2, 4, 4)
    assert (model.pad_input_px, model.pad_output_px) == ((4, 12, 12), (-12, -28, -28))
    assert (model.input_blob_name, model.padding, model.normalization_type) == ("data3", "mirror", 1)
    assert (model.background_weight, model.balance_sigma_px) == (0.1, 10)
    assert (model.border_weight, model.border_sigma_px, model.disk_radius_px) == (50, 6, 2)
    assert "CreateDeformation" in model.model_prototxt
    assert "base_lr" in model.solver_prototxt


def test_a_finetuned_definition_has_class_names(public_data):
    model = read_modeldef(public_data / "freiburg/finetune3d/finetuned.modeldef.h5")
    assert model.class_names == ("Background", "nucleus", "vesicle")


def test_one_value_applies_to_all_axes(edited):
    model = read_modeldef(edited({"downsampleFactor": [16], "padInput": [60], "padOutput": -124}))
    assert model.downsample_factor == (16, 16)
    assert (model.pad_input_px, model.pad_output_px) == ((60, 60), (-124, -124))


@pytest.mark.parametrize(("size", "dtype"), [(1, "i4"), (0.65, "f4"), (0.65, ">f8")])
def test_element_size_of_any_type(edited, size, dtype):
    assert read_modeldef(edited({"element_size_um": np.full(2, size, dtype)})).element_size_um == (size, size)


def test_as_matlab_writes_it(edited):
    changes = {
        "normalization_type": [2.0],
        "input_num_channels": [3.0],
        "padInput": [[60.0], [28.0]],
        "padding": np.array([b"zero"]),
        LOSS + "borderWeightFactor": [[25.0]],
    }
    model = read_modeldef(edited(changes))
    assert (model.normalization_type, model.input_channels, model.pad_input_px) == (2, 3, (60, 28))
    assert (model.padding, model.border_weight) == ("zero", 25)


@pytest.mark.parametrize("border_name", ["borderWeightSigma_um", "borderWeightSigmaUm"])
def test_older_sigmas_in_micrometres_become_pixels(edited, border_name):
    older = {"element_size_um": [0.25, 0.25], LOSS + "sigma1_um": 5.0, LOSS + border_name: 3.0}
    model = read_modeldef(edited(older | {LOSS + "sigma1Px": None, LOSS + "borderWeightSigmaPx": None}))
    assert (model.balance_sigma_px, model.border_sigma_px) == (20, 12)
    model = read_modeldef(edited(older))
    assert (model.balance_sigma_px, model.border_sigma_px) == (10, 6)


def test_one_missing_loss_setting_leaves_the_others(edited):
    model = read_modeldef(edited({LOSS + "sigma1Px": None, LOSS + "borderWeightFactor": 7.0}))
    assert (model.balance_sigma_px, model.border_weight) == (None, 7)


def test_optional_entries(edited):
    model = read_modeldef(edited(dict.fromkeys([LOSS[:-1], "diskRadiusPx", "input_dataset_name"])))
    assert (model.border_weight, model.disk_radius_px, model.input_dataset_name) == (None, None, "data")


@pytest.mark.parametrize(
    "stored", ["0.5 µm", np.bytes_("0.5 µm".encode()), np.bytes_(b"0.5 \xb5m"), np.bytes_(b"0.5 \xb5m\0junk")]
)
def test_text_in_any_form(edited, stored):
    assert read_modeldef(edited({"description": stored})).description == "0.5 µm"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("padding", None),
        ("padding", "wrap"),
        ("normalization_type", 4),
        ("normalization_type", [1, 1]),
        ("element_size_um", None),
        ("element_size_um", [0.5]),
        ("element_size_um", [0.5, 0.0]),
        ("element_size_um", [np.nan, 0.5]),
        ("downsampleFactor", [0, 0]),
        ("padInput", [1, 2, 3]),
        ("padInput", np.zeros(2, "i4,i4")),
        ("name", np.bytes_(b"x" * 2**23)),
        ("name", h5py.SoftLink("/unet_param")),
        (LOSS + "sigma1Px", -1.0),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_wrong_entry_is_named(edited, name, value):
    with pytest.raises(InputError, match=rf"renamed\.bin is not a usable .*unet_param/{name}"):
        read_modeldef(edited({name: value}))


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("data/conv_d0a-b/0", "holds a network's weights"),
        ("learned_net", "solver's state"),
        ("data", "image arrays"),
        ("other", "is not a model definition"),
    ],
)
def test_other_files_are_known_by_content(tmp_path, entry, cause):
    path = tmp_path / "net.modeldef.h5"
    with h5py.File(path, "w") as file:
        file[entry] = np.zeros(3)
        file[".unet-ident"] = "net"
    with pytest.raises(InputError, match=cause):
        read_modeldef(path)


def test_random_damage_gives_a_message_or_a_model(tmp_path):
    rng = np.random.default_rng(0)
    original = np.frombuffer((DATA / "tiny2d.modeldef.h5").read_bytes(), np.uint8)
    path, survivors = tmp_path / "damaged.h5", 0
    for _ in range(150):
        content = original.copy()
        content[rng.integers(len(content), size=6)] = rng.integers(256, size=6)
        path.write_bytes(content.tobytes())
        with contextlib.suppress(InputError):
            read_modeldef(path)
            survivors += 1
    assert 0 < survivors < 150
