"""Every command that writes, under a full disk, a read-only folder and a kill."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import unet_fiji_bridge as bridge
from tests.drawn import annotated, box
from tests.faults.conditions import contents, disk_full_after, needs_linux, without_privileges
from unet_fiji_bridge.cli import main

pytestmark = needs_linux
COMMANDS = [
    "train annotated.tif -o out/model.h5 --steps 1 --from fast.h5",
    "segment cells.tif --model fast.h5 -o out --roi-set --probabilities",
    "detect cells.tif --model fast.h5 -o out",
    "wound scratch.tif -o out",
    "evaluate annotated.tif --against labels.tif --json out/scores.json",
    "inspect annotated.tif --preview out/preview.png",
    "rasterize annotated.tif -o out/labels.tif",
    "embed cells.tif labels.tif -o out/both.tif",
    "extract annotated.tif -o out/labels.tif",
    "blobs annotated.tif --model net.modeldef.h5 -o out/blobs.h5",
    "export classic.h5 --format freiburg -o out",
    "export classic.h5 --format bioimageio -o out",
]
each_command = pytest.mark.parametrize("command", [c.split() for c in COMMANDS], ids=lambda words: words[0])

_watchers = []
sys.addaudithook(lambda event, arguments: _watchers and event == "open" and _watchers[0](*arguments))


@each_command
def test_a_full_disk_is_named_and_leaves_the_earlier_files(lab, capsys, command):
    assert main(command) == 0
    sizes = sorted(map(len, contents("out").values()))
    # So that the run has to write them again.
    min(Path("out").glob("[!.]*")).unlink()
    before = contents(lab)
    for room_bytes in (0, sizes[-1] // 2):
        with disk_full_after(room_bytes):
            assert main(command) == 1
        (message,) = capsys.readouterr().err.splitlines()
        assert "Cannot write" in message
        assert ".partial" not in message
        assert contents(lab) == before


@each_command
def test_a_read_only_folder_is_named(lab, capsys, monkeypatch, command):
    assert main(command) == 0
    shutil.rmtree("out")
    # Only its owner may enter pytest's own folder.
    with tempfile.TemporaryDirectory() as folder, monkeypatch.context() as patch:
        shutil.copytree(lab, folder, dirs_exist_ok=True)
        patch.chdir(folder)
        Path(folder).chmod(0o555)
        with without_privileges():
            assert main(command) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert "Cannot write out" in message
    assert "Permission denied" in message


@each_command
def test_no_file_is_written_under_its_own_name_so_a_kill_leaves_none_half_done(lab, command):
    written = []

    def watch(path, _, flags):
        if not isinstance(path, int) and flags & (os.O_WRONLY | os.O_RDWR):
            written.append(Path(os.fsdecode(path)).absolute())

    _watchers.append(watch)
    try:
        assert main(command) == 0
    finally:
        _watchers.clear()
    ours = [path.relative_to(lab) for path in written if path.is_relative_to(lab) and not path.is_dir()]
    assert ours
    assert all(any(part.startswith(".") for part in path.parts) for path in ours)


def test_a_file_that_the_user_made_read_only_is_kept(lab):
    Path("labels.tif").chmod(0o444)
    with pytest.raises(bridge.InputError, match=r"labels\.tif is read-only"):
        bridge.rasterize("annotated.tif", "labels.tif")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rasterize annotated.tif -o drawn.tif", "ROIs that would be lost"),
        ("extract annotated.tif -o drawn.tif", "ROIs that would be lost"),
        ("embed cells.tif labels.tif -o drawn.tif", "ROIs that would be lost"),
        ("blobs annotated.tif --model net.modeldef.h5 -o fast.h5", "holds no training arrays"),
        ("blobs annotated.tif --model net.modeldef.h5 -o drawn.tif", "holds no training arrays"),
        ("inspect annotated.tif --preview drawn.tif", "ends in .png"),
        ("evaluate annotated.tif --against labels.tif --json drawn.tif", "is no report"),
    ],
)
def test_a_slip_in_the_output_costs_no_annotations_and_no_model(lab, capsys, command, message):
    annotated(lab / "drawn.tif", [box("cell")])
    before = contents(lab)
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert contents(lab) == before


@pytest.mark.parametrize(
    ("kind", "output", "taken", "kept"),
    [
        ("freiburg", "mine.h5", "mine.h5", "mine.earlier-1.h5"),
        ("freiburg", ".", "classic.caffemodel.h5", "classic.earlier-1.caffemodel.h5"),
        ("bioimageio", "RoiSet.zip", "RoiSet.zip", "RoiSet.earlier-1.zip"),
    ],
)
def test_export_keeps_what_it_finds_at_its_output(lab, kind, output, taken, kept):
    Path(taken).write_text("the only copy")
    assert Path(taken) in bridge.export("classic.h5", output, format=kind)
    assert Path(kept).read_text() == "the only copy"


def test_embed_and_blobs_replace_their_own_files(lab):
    annotated(lab / "drawn.tif", [box("cell")])
    for _ in range(2):
        bridge.embed("drawn.tif", bridge.rasterize("drawn.tif"), "both.tif")
        bridge.blobs("drawn.tif", model="net.modeldef.h5", output="blobs.h5")
    assert bridge.extract("both.tif").sum() == 4 * 3
