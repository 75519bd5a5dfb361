"""Results that could be lost or misshapen without a word."""

import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

import unet_fiji_bridge as bridge
from tests.faults.conditions import contents, memory_left, needs_linux
from unet_fiji_bridge.cli import main


def test_a_result_one_pixel_wide_keeps_its_shape(lab):
    tifffile.imwrite("column.tif", np.arange(64, dtype=np.uint8)[:, None])
    bridge.segment("column.tif", "out", model="fast.h5")
    for kind in ("labels", "overlay"):
        with PIL.Image.open(f"out/column.{kind}.tif") as written:
            assert written.size == (1, 64)


def test_a_later_run_does_not_replace_the_result_of_another_image_of_the_same_name(lab):
    for plate, pixels in (
        ("plate1", tifffile.imread("cells.tif")),
        ("plate2", tifffile.imread("cells.tif").T),
    ):
        Path(plate).mkdir()
        tifffile.imwrite(f"{plate}/a.tif", pixels)
    bridge.segment("plate1", "out", model="fast.h5")
    first = Path("out/a.csv").read_bytes()
    main(["segment", "plate2", "--model", "fast.h5", "-o", "out"])
    assert first in contents("out").values()


def test_a_blank_plane_does_not_make_two_series_the_same(lab):
    pixels = tifffile.imread("cells.tif")
    for plate, first in (("plate1", pixels), ("plate2", pixels[::-1])):
        Path(plate).mkdir()
        tifffile.imwrite(
            f"{plate}/a.tif", np.stack([first, 0 * first]), imagej=True, metadata={"axes": "TYX"}
        )
    bridge.segment("plate1", "out", model="fast.h5")
    with pytest.raises(bridge.InputError, match="another image"):
        bridge.segment("plate2", "out", model="fast.h5")


@pytest.mark.parametrize("change", ["moved", "edited"])
def test_the_same_image_replaces_its_own_result(lab, change):
    bridge.segment("cells.tif", "out", model="fast.h5")
    Path("elsewhere").mkdir()
    path = "elsewhere/cells.tif" if change == "moved" else "cells.tif"
    pixels = tifffile.imread("cells.tif")
    tifffile.imwrite(path, pixels if change == "moved" else pixels.T)
    bridge.segment(path, "out", model="fast.h5", min_size=10**6)
    assert not tifffile.imread("out/cells.labels.tif").any()


def test_a_name_too_long_for_its_results_does_not_stop_the_others(lab):
    Path("out").mkdir()
    long = shutil.copy("cells.tif", "a" * 250 + ".tif")
    assert main(["segment", long, "cells.tif", "--model", "fast.h5", "-o", "out"]) == 1
    assert Path("out/cells.csv").exists()


@needs_linux
def test_running_out_of_memory_gives_a_message(lab, capsys):
    tifffile.imwrite("slide.tif", shape=(40_000, 40_000), dtype=np.uint8)
    Path("a.csv").write_text("x,y\n1,1")
    with memory_left(2**30):
        assert main(["inspect", "slide.tif", "--rois", "a.csv"]) == 1
    assert "memory" in capsys.readouterr().err


def test_a_wound_table_with_the_users_additions_is_kept(lab):
    bridge.wound("scratch.tif", "out")
    table = Path("out/scratch.wound.csv")
    table.write_text("my notes\n")
    with pytest.raises(bridge.InputError):
        bridge.wound("scratch.tif", "out")
    assert table.read_text() == "my notes\n"
