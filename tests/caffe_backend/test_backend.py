"""The calls that the real plugin made, and what it needs from their output."""

import json
import re
import shutil
import signal
import subprocess
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import pytest

from unet_fiji_bridge.caffe_backend import tiles, training
from unet_fiji_bridge.caffe_backend.installation import install_backend
from unet_fiji_bridge.caffe_backend.program import main
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.caffemodel import read_weights, write_weights
from unet_fiji_bridge.freiburg.geometry import Geometry
from unet_fiji_bridge.freiburg.modeldef import read_modeldef
from unet_fiji_bridge.unet.classic.conversion import described
from unet_fiji_bridge.unet.classic.network import Network

LOSS = re.compile(r"Iteration (\d+) .* loss = ([\d.]+)$", re.MULTILINE)
SNAPSHOT = re.compile(r" Snapshotting to HDF5 file (.*_iter_(\d+))\.caffemodel\.h5$", re.MULTILINE)


@pytest.fixture(autouse=True)
def own_signal_handlers():
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture(autouse=True)
def no_plugin_to_wait_for(monkeypatch):
    monkeypatch.setattr(training, "_SECONDS_TO_BE_READ", 0)


@pytest.fixture
def recorded(public_data):
    return public_data / "freiburg"


@pytest.fixture
def work(recorded, tmp_path):
    shutil.copytree(recorded / "models", tmp_path / "models", copy_function=shutil.copyfile)
    (tmp_path / "models").chmod(0o755)
    shutil.copyfile(recorded / "caffe-reference/tiny2d.caffemodel.h5", tmp_path / "weights.caffemodel.h5")
    return tmp_path


def lay_out(folder, work, **solver):
    for path in folder.glob("unet-*"):
        content = path.read_bytes()
        if path.suffix != ".h5":
            content = content.replace(b"$WORK", bytes(work))
            for name, value in solver.items():
                content = re.sub(rf"(?m)^{name}: .*".encode(), f"{name}: {value}".encode(), content)
        (work / path.name).write_bytes(content)
    return ["train", "-solver", str(next(work.glob("*-solver.prototxt"))), "-sigint_effect", "stop"]


def random_weights(work, model, channels):
    graph = described(read_modeldef(work / f"models/{model}.modeldef.h5")).graph(model)
    write_weights(work / "weights.caffemodel.h5", Network(graph, channels).initialize(0).layer_weights())


def predict(recorded, work, *flags, precision="float32"):
    path = shutil.copyfile(recorded / "predict/touching2d.input.h5", work / "job.h5")
    files = ["-model", work / "models/tiny2d.modeldef.h5", "-weights", work / "weights.caffemodel.h5"]
    arguments = [
        "-precision",
        precision,
        "tiled_predict",
        "-infileH5",
        path,
        "-outfileH5",
        path,
        *files,
        *flags,
    ]
    return main(list(map(str, arguments)))


@pytest.mark.parametrize("tile", ["84x100", "52x60"])
def test_scores_are_caffes(recorded, work, tile):
    with h5py.File(recorded / "caffe-reference/tiny2d.scores.h5") as file:
        expected = file[tile][()]
    assert predict(recorded, work, "-tile_size", tile) == 0
    with h5py.File(work / "job.h5") as file:
        np.testing.assert_allclose(file["score"], expected, atol=1e-4)
    assert predict(recorded, work, "-tile_size", tile, precision="auto") == 0
    with h5py.File(work / "job.h5") as file:
        assert np.mean(file["score"][()].argmax(1) == expected.argmax(1)) >= 0.995


def test_every_recorded_call_replays(recorded, work, capsys):
    for line in (recorded / "calls.jsonl").read_text().splitlines():
        call = json.loads(line.replace("$WORK", str(work)))
        arguments = call["argv"][1:]
        flags = dict(pairwise(arguments))
        channels = 1
        if "input_fixture" in call:
            with h5py.File(shutil.copyfile(recorded / call["input_fixture"], flags["-infileH5"])) as file:
                frames, channels, *shape = file["data"].shape
        if "-model" in flags:
            random_weights(work, re.search(r"tiny\dd", flags["-model"])[0], channels)
        if "work_fixture" in call:
            # The first run leaves the snapshot that the recorded resume names.
            lay_out(recorded / call["work_fixture"], work, snapshot=7)

        assert main(arguments) == 0, call
        out, err = capsys.readouterr()
        if "input_fixture" in call:
            with h5py.File(flags["-outfileH5"]) as file:
                assert {name: file[name].shape for name in file} == {"score": (frames, 2, *shape)}
            steps = [re.fullmatch(r"Processing batch \d+/(\d+), tile \d+/(\d+)", s) for s in out.splitlines()]
            assert len(steps) == int(steps[0][1]) * int(steps[0][2])
            assert all(steps)
        if "work_fixture" in call:
            check_training_log(call, flags, out, err)


def check_training_log(call, flags, out, err):
    solver = Path(flags["-solver"]).read_text()
    last = int(re.search(r"max_iter: (\d+)", solver)[1])
    assert out.strip().isdecimal()
    assert [int(n) for n, _ in LOSS.findall(err)] == list(range(7 * ("-snapshot" in flags), last + 1))
    prefix, iteration = SNAPSHOT.findall(err)[-1]
    assert int(iteration) == last
    classes = len(read_weights(f"{prefix}.caffemodel.h5")["conv_u0d-score"][1])
    assert classes == (3 if call["scenario"] in ("finetune3d", "finetune2d-scratch") else 2)
    if "test_interval" in solver:
        counts = r"( \d+)" * (classes - 1)
        lines = [f"Iteration {last}, Testing net \\(#0\\)"]
        lines += [f"IoU - Per class {what}:{counts}" for what in ("intersection", "union")]
        for name in ("F1_detection", "F1_segmentation"):
            lines += [
                f"{name} - Per class {w} count:{counts}" for w in ("true positive", "prediction", "object")
            ]
        for number, name in enumerate(["F1_detection", "F1_segmentation", "IoU"]):
            lines.append(rf"Test net output #{number}: {name} = [\d.]+")
        assert re.search("\n.* ".join([*lines, r"Test net output #3: loss_valid = [\d.]+ "]), err)


def test_training_lowers_the_loss_and_raises_the_iou(recorded, work, capsys):
    arguments = lay_out(
        recorded / "finetune2d", work, max_iter=600, test_interval=100, base_lr=0.001, snapshot=0
    )
    assert main(arguments) == 0
    log = capsys.readouterr().err
    losses, ious = (
        list(map(float, re.findall(rf"{name} = ([\d.]+)", log))) for name in ("loss_valid", "IoU")
    )
    # With one tile a step, the scores jump from one validation to the next.
    assert np.mean(losses[-3:]) < 0.7 * losses[0]
    assert max(ious[-3:]) > ious[0] + 0.1


def test_a_cancelled_training_resumes_to_the_weights_of_an_unbroken_one(recorded, work, capsys):
    _, caffe = install_backend(work / "a folder")
    arguments = lay_out(recorded / "finetune2d", work, max_iter=10**6, snapshot=0)
    with subprocess.Popen(
        [caffe, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as job:
        try:
            assert int(job.stdout.readline()) == job.pid
            next(line for line in job.stderr if "Iteration 2 " in line)
        finally:
            job.send_signal(signal.SIGINT)
        prefix, stopped = SNAPSHOT.findall(job.stderr.read())[-1]

    def final_weights(*flags):
        assert main([*lay_out(recorded / "finetune2d", work, max_iter=int(stopped) + 2), *flags]) == 0
        return read_weights(SNAPSHOT.findall(capsys.readouterr().err)[-1][0] + ".caffemodel.h5")

    resumed = final_weights("-snapshot", "older.h5", "-snapshot", f"{prefix}.solverstate.h5")
    for name, (kernel, _) in final_weights().items():
        np.testing.assert_allclose(resumed[name][0], kernel, atol=1e-6)


@pytest.mark.parametrize(
    ("flags", "channels", "phrase"),
    [
        (["-gpu", "77"], 1, "invalid device ordinal"),
        (["-gpu_mem_available_MB", "0.01"], 1, "out of memory"),
        (["-tile_size", "4x4x4"], 1, "the model is 2D"),
        ([], 3, "does not fit"),
    ],
)
def test_a_failure_leaves_the_input_as_it_was(recorded, work, capsys, flags, channels, phrase):
    random_weights(work, "tiny2d", channels)
    assert predict(recorded, work, *flags) == 1
    assert phrase in capsys.readouterr().err
    assert (work / "job.h5").read_bytes() == (recorded / "predict/touching2d.input.h5").read_bytes()


def test_logits_stay_where_the_plugins_softmax_works(recorded, work):
    weights = dict(read_weights(work / "weights.caffemodel.h5"))
    weights["conv_u0d-score"] = [0 * weights["conv_u0d-score"][0], np.float32([200, 203])]
    write_weights(work / "weights.caffemodel.h5", weights)
    assert predict(recorded, work) == 0
    with h5py.File(work / "job.h5") as file:
        assert file["score"][0, :, 0, 0].tolist() == [77, 80]


def test_tiles_for_each_flag():
    paper = Geometry((16, 16), (92, 92), (4, 4), (60, 60), (0, 0))
    assert tiles.tile_of_size(paper, (0, 350)) == (4, 356)
    assert tiles.tile_for_count(paper, (700, 1000), (2, 3)) == (356, 340)
    assert tiles.tile_for_count(paper, (700, 700), (4,)) == (356, 356)
    assert tiles.tile_within(paper, (700, 700), 540**2) == (356, 356)


def test_launchers_pass_the_probes_and_spare_a_real_caffe(tmp_path):
    install_backend(tmp_path)
    for launcher in install_backend(tmp_path):
        subprocess.run([launcher], check=True, capture_output=True)
    (tmp_path / "caffe").write_bytes(b"\x7fELF")
    with pytest.raises(InputError, match="may be a real caffe"):
        install_backend(tmp_path)
