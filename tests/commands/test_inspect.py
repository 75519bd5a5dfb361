import subprocess
import sys

import imageio.v3 as iio
import pytest

from tests.drawn import annotated, box, dots
from unet_fiji_bridge import inspect
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.errors import InputError

ROIS = [box("cell"), box("cell", x=10), dots("spot", (20, 5)), box("ignore", 0, 10, 30, 10)]


def test_it_shows_classes_counts_and_ignored_area(tmp_path, capsys):
    assert main(["inspect", str(annotated(tmp_path / "a.tif", [box("cell"), *ROIS]))]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "a.tif, annotated in 2D",
        "  Class  Objects  Points",
        "  cell         2       0",
        "  spot         0       1",
        "  Ignored: 300 px (50.0%)",
    ]


def test_it_says_where_training_would_stop_and_goes_on(tmp_path, capsys):
    inspect(annotated(tmp_path / "a.tif", [box("cell1"), box("cell2", x=10)]))
    shown = capsys.readouterr().out
    assert "Training would stop" in shown
    assert "  cell2        1" in shown


def test_the_preview_marks_outlines_points_and_ignore(tmp_path):
    inspect(annotated(tmp_path / "a.tif", ROIS), preview=tmp_path / "a.png")
    shown = iio.imread(tmp_path / "a.png")
    zoom = len(shown) // 20
    assert shown[2 * zoom, 3 * zoom].tolist() == [255, 255, 0]
    assert shown[int(5.5 * zoom), int(20.5 * zoom)].tolist() == [0, 229, 255]
    assert not shown[3 * zoom, 3 * zoom].any()
    assert shown[10 * zoom :].any()
    assert not shown[7 * zoom : 10 * zoom].any()
    with pytest.raises(InputError, match=r"ends in \.png"):
        inspect(tmp_path / "a.tif", preview=tmp_path / "a.xyz")


def test_help_explains_inherited_options_too(capsys):
    main(["inspect", "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    assert "Pixel size in µm" in shown
    assert "2 if each slice" in shown


def test_it_loads_no_slow_library(tmp_path):
    script = "import sys; from unet_fiji_bridge.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    command = [sys.executable, "-c", script, "inspect", annotated(tmp_path / "a.tif", ROIS)]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "tifffile" in loaded
    assert not loaded & {"torch", "scipy", "skimage", "matplotlib", "numba"}
