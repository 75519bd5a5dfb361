import subprocess
import sys

import h5py
import numpy as np
import pytest
import tifffile

import unet_fiji_bridge as bridge
from unet_fiji_bridge.cli import app, main
from unet_fiji_bridge.synthetic import nuclei


@pytest.fixture
def folder(tmp_path, monkeypatch, nuclei_model):
    monkeypatch.chdir(tmp_path)
    image, labels = nuclei(np.random.default_rng(0), (64, 64), 6)
    tifffile.imwrite("bare.tif", image)
    tifffile.imwrite("two.tif", np.stack([image, image.T]), imagej=True, metadata={"axes": "CYX"})
    bridge.embed("bare.tif", labels, "annotated.tif")
    bridge.embed("two.tif", labels, "annotated-two.tif")
    bridge.embed("bare.tif", 0 * labels, "background.tif")
    (tmp_path / "model.h5").write_bytes(nuclei_model.read_bytes())
    (tmp_path / "cut.h5").write_bytes(nuclei_model.read_bytes()[:100_000])
    h5py.File("other.h5", "w").close()
    return tmp_path


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("segment absent.tif --model model.h5 -o out", "no file or folder absent.tif"),
        ("segment bare.tif --model absent.h5 -o out", "no model file absent.h5"),
        (
            "segment two.tif --model model.h5 -o out",
            "two.tif has 2 channels, but the model model.h5 was trained on 1",
        ),
        ("segment bare.tif --model bare.tif -o out", "bare.tif is not"),
        ("segment bare.tif --model other.h5 -o out", "other.h5 is not a model"),
        ("segment bare.tif --model cut.h5 -o out", "damaged"),
        ("segment bare.tif --model model.h5 -o bare.tif", "Cannot write"),
        ("segment bare.tif --model model.h5 -o out --device tpu", "no device 'tpu'"),
        ("train absent -o out/model.h5", "no file or folder absent"),
        ("train bare.tif -o out/model.h5", "bare.tif has no annotations"),
        ("train background.tif -o out/model.h5", "nothing to learn"),
        ("train annotated.tif annotated-two.tif -o out/model.h5", "annotated-two.tif has 2 channels"),
        ("train annotated.tif -o annotated.tif", "ends in .h5"),
        ("train annotated.tif -o bare.tif/model.h5", "Cannot write"),
        ("train annotated.tif -o model.h5 --from model.h5", "is an input"),
        ("train annotated.tif -o out/model.h5 --minutes 0", "--minutes must be a number above 0"),
        ("train annotated.tif -o out/model.h5 --minutes nan", "--minutes must be a number above 0"),
        ("train annotated.tif -o out/model.h5 --minutes 1 --steps 5", "not both"),
        ("train annotated.tif -o out/model.h5 --resume", "nothing to resume"),
        ("train annotated.tif -o out/model.h5 --patch-size 9", "does not apply to --method fast"),
        ("evaluate bare.tif --model model.h5", "bare.tif has no annotations"),
        ("demo -o .", "would replace"),
    ],
)
def test_bad_input_gives_one_message_and_changes_no_file(folder, capsys, command, message):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_training_says_what_it_understood_and_where_it_runs(folder, capsys):
    command = "train annotated.tif -o new.h5 --steps 2 --device cpu --validation annotated.tif"
    assert main(command.split()) == 0
    said = capsys.readouterr().out
    count = len(np.unique(bridge.rasterize("annotated.tif"))) - 1
    assert f"Foreground {count}" in " ".join(said.split())
    assert "on CPU" in said
    assert "Precision" in said
    assert (folder / "new.curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_demo_runs_and_may_run_again_in_its_own_folder(tmp_path):
    for _ in range(2):
        assert main(["demo", "-o", str(tmp_path), "--minutes", "0.02"]) == 0
    assert bridge.load_model(tmp_path / "model.h5").class_names == ("nucleus",)
    assert (tmp_path / "results/new.overlay.tif").exists()
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "arguments", ["--help", "train --help", "inspect annotated.tif", "rasterize annotated.tif -o x.tif"]
)
def test_reading_and_help_never_import_torch_or_java(folder, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "unet_fiji_bridge", *arguments.split()]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "unet_fiji_bridge.cli" in imported
    assert not imported & {"torch", "jpype"}


def test_every_command_is_a_python_function():
    for name in (name for name in app if not name.startswith("-") and app[name].show):
        assert callable(getattr(bridge, name.replace("-", "_")))
