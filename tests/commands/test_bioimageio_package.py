import gc
import io
import json
import socket
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import bioimageio.core as core
import numpy as np
import pytest
import torch
from bioimageio.core.digest_spec import create_sample_for_model
from bioimageio.spec import load_description
from scipy import ndimage
from skimage.feature import peak_local_max
from skimage.segmentation import watershed

import unet_fiji_bridge as bridge
from unet_fiji_bridge import InputError
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.commands.models import SHIPPED_MODELS
from unet_fiji_bridge.freiburg.graph import graph_of
from unet_fiji_bridge.freiburg.paper_network import Architecture, paper_network
from unet_fiji_bridge.freiburg.prototxt import as_text
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.unet.classic.network import Network as ClassicNetwork
from unet_fiji_bridge.unet.fast.network import Network
from unet_fiji_bridge.unet.fast.settings import settings_of
from unet_fiji_bridge.unet.weights import weights_of

RELEASED = Path(__file__).parents[1] / "data" / "format-1"
CLASSES = ("1st <b>kind</b>", "größer")

# bioimageio.core's own doing.
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit.load", "ignore::ResourceWarning")


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    attempts = []

    def refuse(*address, **_):
        attempts.append(address)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    gc.collect()  # The files that it leaves open would otherwise fail a later test.
    assert not attempts


def released(name, **changes):
    """`changes` go into the sections of its settings."""
    model = bridge.load_model(RELEASED / f"{name}.h5")
    changed = {section: {**model.settings[section], **values} for section, values in changes.items()}
    return replace(model, settings={**model.settings, **changed})


def fast_with_two_of_each():
    model = released("objects")
    torch.manual_seed(0)
    network = Network(settings_of(model).architecture, 2, 2, "objects")
    network.head.weight.data *= 100  # Untrained, it would answer 0.25 everywhere.
    return replace(model, channels=2, class_names=CLASSES, arrays=weights_of(network))


def classic_with_two_of_each(levels, normalization, padding="mirror"):
    sizes = {"element_size_um": [None] * len(levels), "normalization": normalization}
    model, net = released("classic", preprocessing=sizes), paper_network(Architecture(levels, width=4))
    next(layer for layer in net.layer if "score" in layer.top).convolution_param.num_output = 3
    network = ClassicNetwork(graph_of(net, len(levels), "test"), 2).initialize(0)
    settings = {**model.settings, "net_prototxt": as_text(net), "padding": padding}
    return replace(
        model,
        dims=len(levels),
        channels=2,
        class_names=CLASSES,
        settings=settings,
        arrays=weights_of(network),
    )


MODELS = {
    "fast": lambda: released("objects"),
    "fast, shrinking": lambda: released("objects", scale={"zoom": [1, 0.5, 0.5]}),
    "fast, enlarging": lambda: released("objects", scale={"zoom": [1, 1.3, 1.3]}),
    "fast, two of each": fast_with_two_of_each,
    "fast 3D": lambda: released("volume", scale={"zoom": [1.5, 0.8, 0.8]}),
    "classic": lambda: released("classic"),
    "classic, standard": lambda: classic_with_two_of_each((2, 2), "standard", "zero"),
    "classic, unit norm": lambda: classic_with_two_of_each((1, 1), "unit-norm"),
    "classic 3D": lambda: classic_with_two_of_each((0, 1, 1), "min-max"),
}


def raw_image(model, shape):
    """(C, [Z,] Y, X), with channels of different brightness."""
    rng = np.random.default_rng(1)
    planes = np.array(
        [nuclei(rng, shape, np.prod(shape) // 1500)[0] * (1 + 4 * n) for n in range(model.channels)]
    )
    if model.dims == 3:
        planes = planes[:, None] * np.hanning(41)[:, None, None] + rng.normal(100, 3, (41, *shape))
    return planes.astype(np.uint16)


def run_package(model, image, folder, *, tiled=False):
    (path,) = bridge.export(model, folder, format="bioimageio")
    description = load_description(path, perform_io_checks=False)
    raw = core.Tensor(image[None], dims=[axis.id for axis in description.inputs[0].axes])
    sample = create_sample_for_model(description, inputs={"raw": raw})
    with core.create_prediction_pipeline(description, devices=["cpu"]) as pipeline:
        if tiled:
            output = pipeline.predict_with_blocking(sample, ns=8 if model.method == "fast" else 48)
        else:
            output = pipeline.predict_without_blocking(
                sample, skip_input_padding=True, skip_output_cropping=True
            )
        return output.members["maps"].data.to_numpy()[0]


def our_probabilities(model, image):
    axes = "C" + "ZYX"[-model.dims :]
    result = bridge.segment(
        image, model=model, axes=axes, probabilities=True, device="cpu", precision="float32"
    )
    return result.probabilities.reshape(-1, *image.shape[1:])


@pytest.mark.parametrize("name", MODELS)
def test_a_raw_image_gives_our_own_probabilities(name, tmp_path):
    model = MODELS[name]()
    image = raw_image(model, (91, 78) if model.dims == 3 else (251, 238))
    ours = our_probabilities(model, image)
    theirs = run_package(model, image, tmp_path)[: len(ours)]
    assert np.ptp(ours) > 0.1
    # At the image's very edge, torch's filter and ours weigh the missing pixels differently.
    inner = (..., slice(12, -12), slice(12, -12))
    assert np.abs(theirs - ours)[inner].max() < 0.02
    assert np.abs(theirs - ours).mean() < 1e-3


@pytest.mark.parametrize("name", ["fast, shrinking", "classic"])
def test_tiles_leave_no_seams(name, tmp_path):
    model = MODELS[name]()
    image = raw_image(model, (384, 400))
    difference = np.abs(
        run_package(model, image, tmp_path, tiled=True)[0] - our_probabilities(model, image)[0]
    )
    # The other program mirrors the image at its edges, and a fast network takes each tile's own median.
    assert difference[48:-48, 48:-48].max() < (1e-3 if name == "classic" else 0.1)


def test_an_empty_image_is_not_stretched(tmp_path):
    model, image = (
        released("objects"),
        np.random.default_rng(0).normal(500, 5, (1, 128, 128)).astype(np.uint16),
    )
    assert run_package(model, image, tmp_path)[0] == pytest.approx(
        our_probabilities(model, image)[0], abs=1e-3
    )


@pytest.mark.parametrize("model", [fast_with_two_of_each, MODELS["classic 3D"], lambda: released("points")])
def test_the_package_passes_the_test_of_bioimageio(model, tmp_path):
    (path,) = bridge.export(model(), tmp_path, format="bioimageio")
    summary = core.test_model(path, devices=["cpu"])
    assert summary.status == "passed", summary.errors


def test_a_watershed_of_the_height_separates_touching_nuclei(tmp_path):
    image, truth = nuclei(np.random.default_rng(5))
    probability, height = run_package(released("objects"), image[None], tmp_path)
    separated = watershed(-height, ndimage.label(height > 0.5)[0], mask=probability > 0.5)
    connected = ndimage.label(probability > 0.5)[0]
    with_height, without = (
        bridge.evaluate((image, truth), against=found).overall.segmentation[0.5].ap
        for found in (separated, connected)
    )
    assert with_height > max(0.7, without + 0.2)


def test_the_maxima_are_the_points(tmp_path):
    model, (image, _) = released("points"), nuclei(np.random.default_rng(5))
    (bumps,) = run_package(model, image[None], tmp_path)
    maxima = peak_local_max(bumps, 3, threshold_abs=0.4, exclude_border=False)
    ours = bridge.detect(image, model=model, precision="float32").table
    clear = np.array([(row["y_px"], row["x_px"]) for row in ours if row["confidence"] > 0.5])
    assert len(clear) > 15
    assert len(maxima) <= len(ours)
    assert np.linalg.norm(clear[:, None] - maxima, axis=2).min(axis=1).max() < 2


@pytest.mark.parametrize("name", ["fast, two of each", "classic, standard"])
def test_it_suits_other_programs_and_tells_nothing_about_the_user(name, tmp_path):
    model = replace(MODELS[name](), voxel_size_um=(None, 0.5, 0.25))
    with zipfile.ZipFile(*bridge.export(model, tmp_path, format="bioimageio")) as package:
        description, readme = json.loads(package.read("rdf.yaml")), package.read("README.md").decode()
        with zipfile.ZipFile(io.BytesIO(package.read("weights.pt"))) as weights:
            records = b"".join(map(weights.read, weights.namelist()))
    assert str(Path(bridge.__file__).parent).encode() not in records
    assert b"torch.device(" not in records
    assert b"torch.nn.functional" not in records
    assert "authors" not in description
    assert description["outputs"][0]["axes"][1]["channel_names"][:2] == [
        "class_1_1st_b_kind_b",
        "class_2_gr_er",
    ]
    assert "<b>" not in readme
    assert "0.5 µm in y, 0.25 µm in x" in readme


def test_the_command_line_writes_the_file_it_is_given(tmp_path):
    path = tmp_path / "my cells.zip"
    assert not main(["export", str(RELEASED / "objects.h5"), "--format", "bioimageio", "-o", str(path)])
    assert list(tmp_path.iterdir()) == [path]


def test_what_cannot_be_exported_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="can only hold a network"):
        bridge.export(SHIPPED_MODELS / "wound.h5", tmp_path, format="bioimageio")
    with pytest.raises(InputError, match=r"ending in \.zip"):
        bridge.export(released("objects"), tmp_path / "other.h5", format="bioimageio")
    with pytest.raises(InputError, match="bioimageio or freiburg"):
        bridge.export(released("objects"), tmp_path, format="onnx")
    monkeypatch.setitem(sys.modules, "bioimageio.spec", None)
    with pytest.raises(InputError, match=r"unet-fiji-bridge\[bioimageio\]"):
        bridge.export(released("objects"), tmp_path, format="bioimageio")
    assert not list(tmp_path.iterdir())
