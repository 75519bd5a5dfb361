import numpy as np
import pytest
import tifffile

from tests.drawn import annotated, box, dots
from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.values.roi import Kind, Roi

BLANK = np.zeros((20, 30), np.uint8)


def painted(*rois):
    return read_example((BLANK, rois)).labels


def test_the_last_roi_wins_ignore_included():
    labels = painted(
        *(box(name, x, 0, 4, 1) for name, x in [("cell", 0), ("ignore", 2), ("cell", 4), ("cell", 6)])
    )
    assert labels.instances[0, 0, 0, :11].tolist() == [1, 1, 0, 0, 2, 2, 3, 3, 3, 3, 0]
    assert np.argwhere(labels.ignore[0, 0]).tolist() == [[0, 2], [0, 3]]


def test_numbers_join_rois_only_within_a_class_and_never_unnumbered_ones():
    names = ["a", "a#1", "b#1", "a#1"]
    labels = painted(*(box(name, x, 0, 1, 1) for x, name in enumerate(names)))
    assert labels.instances[0, 0, 0, :4].tolist() == [1, 2, 3, 2]


def test_points_come_last_and_keep_their_fractions():
    labels = painted(dots("spot", (3.25, 2.5)), box("ignore"))
    assert labels.points.positions_px.tolist() == [[0, 2.5, 3.25]]
    assert (labels.ignore.sum(), labels.ignore[0, 0, 3, 3]) == (11, False)


def test_an_ignore_point_ignores_the_disk_that_the_paper_draws():
    labels = painted(dots("spot", (2, 2)), dots("ignore", (15, 10)))
    assert (len(labels.points), labels.ignore.sum()) == (1, 13 + 36)


def test_a_click_on_the_last_half_pixel_stays_inside():
    assert painted(dots("spot", (29.8, -0.4))).points.pixels.tolist() == [[0, 0, 29]]


def test_a_roi_outside_is_reported_and_all_outside_is_refused(capsys):
    painted(box(), box(x=100))
    assert "1 of 2 ROIs cover no pixel" in capsys.readouterr().out
    with pytest.raises(InputError, match="outside the image"):
        painted(box(x=100))


def test_a_line_is_its_own_pixels(capsys):
    labels = painted(Roi(Kind.POLYLINE, np.array([[1, 1], [5, 1], [5, 5]], np.int32)))
    assert np.count_nonzero(labels.instances) == 9
    assert "line ROIs" in capsys.readouterr().out


def test_text_arrows_and_scale_bars_from_imagej_are_skipped_and_mentioned(ij, tmp_path, capsys):
    image = ij.IJ.createImage("a", "8-bit black", 200, 100, 1)
    overlay = ij.gui.Overlay()
    overlay.add(ij.gui.Roi(2, 2, 4, 3))
    overlay.add(ij.gui.Arrow(10.0, 10.0, 50.0, 50.0))
    overlay.add(ij.gui.Roi(100, 80, 50, 4), "|SB|")
    overlay.add(ij.gui.ImageRoi(60, 10, ij.process.ByteProcessor(8, 8)))
    image.setOverlay(overlay)
    ij.io.FileSaver(image).saveAsTiff(str(tmp_path / "a.tif"))
    assert np.count_nonzero(read_example(tmp_path / "a.tif").labels.instances) == 12
    assert capsys.readouterr().out.count("are skipped") == 1


def test_an_overlay_with_only_a_scale_bar_is_no_annotation(tmp_path):
    with pytest.raises(InputError, match="has no annotations"):
        read_example(annotated(tmp_path / "a.tif", [box("|SB|")]))


def test_a_damaged_record_names_the_file_and_the_roi(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", BLANK, imagej=True, metadata={"Overlays": [b"Iout"]})
    with pytest.raises(InputError, match=r"ROI 1 in a\.tif is damaged"):
        read_example(tmp_path / "a.tif")
