"""Results that could be lost or misshapen without a word."""

import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import tifffile

import unet_fiji_bridge as bridge
from tests.faults.conditions import contents, memory_left, needs_linux
from tests.large import shrink_limits
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.results import overlay_file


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


@pytest.mark.parametrize("command", [bridge.segment, bridge.detect])
def test_nor_that_of_an_image_too_large_for_an_overlay(lab, monkeypatch, command):
    shrink_limits(monkeypatch)
    monkeypatch.setattr(overlay_file, "MOST_PLANE_PIXELS", 0)
    pixels = np.tile(tifffile.imread("cells.tif"), (4, 4))
    for plate, own in (("plate1", pixels), ("plate2", pixels.T)):
        Path(plate).mkdir()
        tifffile.imwrite(f"{plate}/a.tif", own)
    command("plate1", "out", model="fast.h5")
    first = contents("out")
    assert Path("a.overlay.tif") not in first
    with pytest.raises(bridge.InputError, match=r"another image.*plate1"):
        command("plate2", "out", model="fast.h5")
    assert contents("out") == first

    for path in Path("out").glob("a.*"):
        path.unlink()
    command("plate2", "out", model="fast.h5")
    assert Path("out/a.csv").read_bytes() != first[Path("a.csv")]


def test_nor_the_table_of_another_well_whose_images_have_other_names(lab):
    pixels = tifffile.imread("scratch.tif")
    for plate, own in (("plate1", pixels), ("plate2", pixels[::-1])):
        for well in ("A1", f"{plate}-B1"):
            Path(plate, well).mkdir(parents=True)
            for hour in range(2):
                tifffile.imwrite(f"{plate}/{well}/{plate}-{well}-{hour}.tif", own)
    bridge.wound("plate1/A1", "out")
    with pytest.raises(bridge.InputError, match="another image"):
        bridge.wound(["plate2/A1", "plate2/plate2-B1"], "out")
    assert "plate1-A1-0.tif" in Path("out/A1.wound.csv").read_text()
    assert Path("out/plate2-B1.wound.csv").exists()


def test_the_table_holds_its_values_and_nothing_else(lab):
    result = bridge.segment("cells.tif", "out", model="fast.h5")
    last = Path("out/cells.csv").read_text().splitlines()[-1]
    assert last.endswith(f",{result.table[-1]['confidence']:.9g}")


@pytest.mark.parametrize("ending", ["probabilities.tif", "rois.zip", "labels.tif"])
@pytest.mark.parametrize("is_edited", [False, True])
def test_an_earlier_file_that_would_not_match_goes_unless_it_is_edited(lab, ending, is_edited):
    bridge.segment("cells.tif", "out", model="fast.h5", probabilities=True, roi_set=True)
    if is_edited:
        shutil.copy("labels.tif", f"out/cells.{ending}")
    bridge.segment("cells.tif", "out", model="fast.h5", labels_format="zarr", min_size=10**6)
    left = {path.name.removeprefix("cells.") for path in Path("out").glob("cells.*")}
    assert left == {"csv", "labels.zarr", "overlay.tif", *[ending] * is_edited}


def test_edited_probabilities_are_kept(lab):
    bridge.segment("cells.tif", "out", model="fast.h5", probabilities=True)
    shutil.copy("labels.tif", "out/cells.probabilities.tif")
    with pytest.raises(bridge.InputError, match=r"probabilities\.tif has been edited"):
        bridge.segment("cells.tif", "out", model="fast.h5", probabilities=True)


def test_a_kill_between_the_files_of_a_result_is_no_edit(lab):
    bridge.segment("cells.tif", "out", model="fast.h5")
    old_table = Path("out/cells.csv").read_bytes()
    bridge.segment("cells.tif", "out", model="fast.h5", min_size=10**6)
    Path("out/cells.csv").write_bytes(old_table)
    bridge.segment("cells.tif", "out", model="fast.h5", min_size=10**6)
    assert len(Path("out/cells.csv").read_text().splitlines()) == 1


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
    assert main(["segment", long, "--model", "fast.h5", "-o", "out"]) == 1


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
