import csv

import numpy as np
import pytest
import tifffile
from cyclopts import App
from PIL import Image

from tests import assays
from unet_fiji_bridge import InputError, train
from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.cli.wound import wound as wound_command
from unet_fiji_bridge.commands.wound import wound
from unet_fiji_bridge.values.roi import Kind, Roi

WIDTHS_PX = [160, 120, 80]
STACK = np.stack([assays.photograph(assays.strip(width), width) for width in WIDTHS_PX])


def widths_of(series):
    return [row["mean_width_px"] for row in series.table]


def write_folder(folder):
    folder.mkdir(parents=True)
    for hour, picture in zip((8, 9, 10), STACK, strict=True):
        Image.fromarray(picture).save(folder / f"t{hour}.png")
    return folder


@pytest.mark.parametrize("drawn", ["wound", "cells"])
def test_stack_gives_table_plot_and_outlines(drawn, tmp_path):
    metadata = {"axes": "TYX", "unit": "um", "finterval": 1800}
    tifffile.imwrite(tmp_path / "a.tif", STACK, imagej=True, resolution=(0.5, 0.5), metadata=metadata)
    wound(tmp_path / "a.tif", tmp_path / "out", model=assays.model(drawn))

    rows = list(csv.DictReader((tmp_path / "out" / "a.wound.csv").read_text().splitlines()))
    assert [float(row["mean_width_um"]) for row in rows] == pytest.approx([320, 240, 160], abs=10)
    assert float(rows[0]["closure_rate_um2_per_h"]) == pytest.approx(80 * 213 * 4, rel=0.05)
    labels = read_example(tmp_path / "out" / "a.overlay.tif").labels
    assert labels.class_names == ("wound",)
    assert np.count_nonzero(labels.instances, (1, 2, 3)).tolist() == [int(r["wound_area_px"]) for r in rows]
    with Image.open(tmp_path / "out" / "a.wound.png") as plot:
        assert plot.width > plot.height


def test_folder_with_the_shipped_model_can_be_measured_again_in_place(tmp_path, capsys):
    folder, app = (
        write_folder(tmp_path / "well"),
        App(default_command=wound_command, result_action="return_value"),
    )
    app([str(folder), "-o", str(folder), "--frame-interval", "3600"])
    assert "only three DIC images" in capsys.readouterr().out
    assert (folder / "well.wound.png").exists()
    again = wound(folder)
    assert [row["image"] for row in again.table] == ["t8.png", "t9.png", "t10.png"]
    assert widths_of(again) == pytest.approx(WIDTHS_PX, abs=10)


def test_each_folder_and_each_stack_is_a_series_of_its_own(tmp_path):
    folders = [write_folder(tmp_path / plate / "well") for plate in "AB"]
    tifffile.imwrite(tmp_path / "plain.tif", STACK, imagej=True, metadata={"axes": "ZYX"})
    several = wound([*folders, tmp_path / "plain.tif"], model=assays.model("wound"))
    assert [series.name for series in several] == ["well", "well_2", "plain"]
    for series in several:
        assert widths_of(series) == pytest.approx(WIDTHS_PX, abs=5)


def test_images_of_different_sizes_have_no_closure(capsys):
    assert wound([STACK[0], STACK[1, :150]], model=assays.model("wound")).closure_rates == {}
    assert "differ in size" in capsys.readouterr().out


def test_a_bad_frame_stops_the_series(tmp_path):
    folder = write_folder(tmp_path / "well")
    (folder / "t9.png").write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"t9\.png"):
        wound(folder, tmp_path / "out", model=assays.model("wound"))
    assert not list((tmp_path / "out").glob("*.csv"))


def test_a_bad_image_does_not_stop_the_other_series(tmp_path):
    first, second = (write_folder(tmp_path / well) for well in ("A1", "A2"))
    (first / "t9.png").write_bytes(b"not a picture")
    tifffile.imwrite(first / "z.tif", STACK, imagej=True, metadata={"axes": "TYX"})
    with pytest.raises(InputError, match=r"1 of 7 images.*t9\.png"):
        wound([first, second], tmp_path / "out", model=assays.model("wound"))
    assert sorted(path.name for path in (tmp_path / "out").glob("*.csv")) == ["A2.wound.csv", "z.wound.csv"]


def test_slices_within_frames_are_refused():
    with pytest.raises(InputError, match="3 slices in each frame"):
        wound(np.stack([STACK] * 2), model=assays.model("wound"), axes="TZYX")


def test_drawn_may_not_contradict_the_model():
    with pytest.raises(InputError, match="outlines the wound, but --drawn says cells"):
        wound(STACK[0], model=assays.model("wound"), drawn="cells")


def test_a_u_net_whose_class_says_nothing_needs_drawn():
    model = train((STACK[0, :64, :128], assays.strip(160)[:64, :128]), steps=1, device="cpu")
    with pytest.raises(InputError, match="Say which with --drawn"):
        wound(STACK[0], model=model)
    shares = [wound(STACK[0], model=model, drawn=d).table[0]["open_area_percent"] for d in ("wound", "cells")]
    assert sum(shares) == pytest.approx(100)


def test_a_model_of_two_classes_is_refused():
    rois = [Roi(Kind.RECTANGLE, box=(x, 10, 20, 20), name=name) for x, name in ((5, "wound"), (35, "cells"))]
    model = train((STACK[0, :64, :64], rois), steps=1, device="cpu")
    with pytest.raises(InputError, match="only the wound or only the cells"):
        wound(STACK[0], model=model)


def test_shipped_model_finds_a_real_scratch(public_data):
    """In the picture, this scratch runs from top to bottom, between about x = 560 and x = 1000."""
    series = wound(public_data / "wound-series" / "t00.jpeg")
    assert widths_of(series) == pytest.approx([440], rel=0.15)
    assert len(series.rois) == 1
