from dataclasses import replace

import numpy as np
import pytest

from tests.drawn import annotated, box, saved_again
from tests.results.test_result import LAYOUTS, SQUARE, random_result
from unet_fiji_bridge.annotations import marks
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.overlay_file import refuse_losing_corrections, write_overlay


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def written(kind, layout, path):
    result = random_result(0, *layout)
    write_overlay(path, result.image, (Detections.at_centroids(result) if kind == "points" else result).rois)
    return path


def swap_for_a_copy(ij, overlay):
    overlay.remove(0)
    overlay.add(overlay.get(0).clone())


def move(ij, overlay):
    roi = overlay.get(0)
    roi.setLocation(roi.getXBase() + 1, roi.getYBase())


def reshape(ij, overlay):
    old = overlay.get(0)
    new = ij.gui.ShapeRoi(old).or_(ij.gui.ShapeRoi(ij.gui.Roi(0, 0, 9, 9)))
    new.copyAttributes(old)
    new.setName(old.getName())
    new.setProperties(old.getProperties())
    new.setPosition(old.getPosition())
    overlay.set(new, 0)


EDITS = {
    "deleted": lambda ij, overlay: overlay.remove(1),
    "all deleted": lambda ij, overlay: overlay.clear(),
    "added": lambda ij, overlay: overlay.add(ij.gui.OvalRoi(3, 3, 6, 6)),
    "renamed": lambda ij, overlay: overlay.get(0).setName("other#1"),
    "moved": move,
    "on another slice": lambda ij, overlay: overlay.get(0).setPosition(overlay.get(0).getPosition() % 3 + 1),
    "swapped for a copy": swap_for_a_copy,
    "reshaped": reshape,
}


def edit_in_imagej(ij, path, edit):
    image = ij.IJ.openImage(str(path))
    EDITS[edit](ij, image.getOverlay())
    assert ij.io.FileSaver(image).saveAsTiff(str(path))


@pytest.mark.parametrize("edit", EDITS)
def test_a_result_corrected_in_imagej_is_kept_with_all_its_files(ij, tmp_path, edit):
    edit_in_imagej(ij, random_result(0, "ZYX", (3,), 3).save(tmp_path, "a")[1], edit)
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"a\.overlay\.tif have been edited"):
        random_result(1, "ZYX", (3,), 3).save(tmp_path, "a", roi_set=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("edit", ["deleted", "added", "renamed", "moved"])
def test_corrected_points_are_kept(ij, tmp_path, edit):
    path = written("points", ("YX", (), 2), tmp_path / "a.overlay.tif")
    edit_in_imagej(ij, path, edit)
    with pytest.raises(InputError, match="have been edited"):
        refuse_losing_corrections(path)


@pytest.mark.parametrize("kind", ["objects", "points"])
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_opening_and_saving_in_imagej_is_no_correction(ij, tmp_path, layout, kind):
    refuse_losing_corrections(saved_again(ij, written(kind, layout, tmp_path / "a.overlay.tif")))


@pytest.mark.parametrize("kind", ["objects", "points"])
@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_an_untouched_file_is_known_without_filling_its_rois(tmp_path, monkeypatch, layout, kind):
    path = written(kind, layout, tmp_path / "a.overlay.tif")
    monkeypatch.delattr(marks, "is_unchanged_result")
    refuse_losing_corrections(path)


def test_an_empty_result_is_replaced_until_something_is_drawn_on_it(ij, tmp_path):
    empty = replace(random_result(0, "YX", (), 2), objects=[])
    empty.save(tmp_path, "a")
    path = empty.save(tmp_path, "a")[1]
    image = ij.IJ.openImage(str(path))
    image.setOverlay(ij.gui.Overlay(ij.gui.OvalRoi(3, 3, 6, 6)))
    assert ij.io.FileSaver(image).saveAsTiff(str(path))
    with pytest.raises(InputError, match="have been edited"):
        empty.save(tmp_path, "a")


def test_a_moved_rectangle_is_a_correction(ij, tmp_path):
    result = replace(random_result(0, "YX", (), 2), objects=[SQUARE])
    edit_in_imagej(ij, result.save(tmp_path, "a")[1], "moved")
    with pytest.raises(InputError, match="have been edited"):
        result.save(tmp_path, "a")


def test_a_file_that_is_not_ours_is_kept(tmp_path):
    annotated(tmp_path / "a.overlay.tif", [box("mine")])
    (tmp_path / "b.overlay.tif").write_bytes(np.arange(50).tobytes())
    before = contents(tmp_path)
    for stem, message in (("a", "not a result"), ("b", "cannot be read")):
        with pytest.raises(InputError, match=message):
            random_result(0, "YX", (), 2).save(tmp_path, stem)
    assert contents(tmp_path) == before
