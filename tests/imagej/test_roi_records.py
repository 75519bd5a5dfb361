from dataclasses import replace

import jpype
import numpy as np
import pytest
import roifile

from tests.imagej.roi_oracle import MAKERS, SHAPE, fill, imagej_fill, opened, random_records, saved
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.fill import point_positions
from unet_fiji_bridge.imagej.roi_records import decode_roi, decode_rois, encode_roi
from unet_fiji_bridge.values.roi import Kind, Roi

TRIANGLE = Roi(Kind.POLYGON, np.array([[1, 2], [9, 3], [4, 8]], np.int32), name="cell#1")


def color(argb):
    return jpype.JClass("java.awt.Color")(argb - 2**32 if argb >= 2**31 else argb, True)


def decorations(ij):
    text = ij.gui.TextRoi(5, 6, "10 µm\nsecond line")
    text.setAngle(30)
    text.setJustification(ij.gui.TextRoi.RIGHT)
    arrow = ij.gui.Arrow(1.5, 2, 30, 40)
    arrow.setStyle(ij.gui.Arrow.NOTCHED)
    arrow.setHeadSize(17)
    arrow.setDoubleHeaded(True)
    bar = ij.gui.Roi(5, 50, 40, 3)
    bar.setName("|SB|")
    bar.setFillColor(color(0xFFFFFFFF))
    return [text, arrow, bar]


def image_roi(ij):
    roi = ij.gui.ImageRoi(3, 4, ij.process.ByteProcessor(3, 2, bytes([0, 1, 2, 3, 4, 5])))
    roi.setOpacity(0.4)
    roi.setZeroTransparent(True)
    roi.setPosition(2)
    return roi


def multi_point(ij):
    roi = ij.gui.PointRoi(jpype.JFloat[:]([1, 20.5, 3]), jpype.JFloat[:]([4, 5, 60.25]))
    roi.setCounters(jpype.JInt[:]([1 << 8, (300 << 8) + 2, (2 << 8) + 1]))
    roi.setPointType(ij.gui.PointRoi.CIRCLE)
    roi.setSize(4)
    return roi


def assert_imagej_sees_no_change(ij, record):
    again = encode_roi(decode_roi(record))
    assert saved(ij, opened(ij, again)) == saved(ij, opened(ij, record))


@pytest.mark.parametrize("kind", MAKERS)
def test_rewriting_a_shape_loses_nothing(ij, kind):
    for record in random_records(ij, kind, 25):
        assert_imagej_sees_no_change(ij, record)


def test_rewriting_text_arrows_images_and_counters_loses_nothing(ij):
    for roi in [*decorations(ij), image_roi(ij), multi_point(ij)]:
        overlay = ij.gui.Overlay()
        overlay.drawNames(True)
        overlay.setLabelColor(color(0xFF102030))
        overlay.setLabelFontSize(19, "bold")
        roi.setPrototypeOverlay(overlay)
        assert_imagej_sees_no_change(ij, saved(ij, roi))


def test_reads_what_imagej_attaches(ij):
    java_roi = ij.gui.OvalRoi(1, 2, 30, 40)
    java_roi.setName("Zellkern é 🧫#3")
    java_roi.setGroup(200)
    java_roi.setPosition(2, 3, 4)
    java_roi.setStrokeWidth(2.5)
    java_roi.setStrokeColor(color(0x80FF0001))
    java_roi.setProperty("plate", "007")
    java_roi.setProperty("note", "time: 12\nsecond line")
    roi = decode_roi(saved(ij, java_roi))
    assert (roi.kind, roi.box, roi.name, roi.group) == (Kind.OVAL, (1, 2, 30, 40), "Zellkern é 🧫#3", 200)
    assert (roi.position, roi.channel, roi.slice, roi.frame) == (0, 2, 3, 4)
    assert (roi.stroke_width, roi.stroke_color) == (2.5, 0x80FF0001)
    assert roi.properties == {"plate": "007", "note": "time: 12\nsecond line"}
    assert encode_roi(roi) == saved(ij, java_roi)


def test_imagej_reads_what_we_attach(ij):
    roi = replace(TRIANGLE, name="é 🧫#3", group=9, stroke_color=0xFF00FF00, properties={"by": "us"})
    flat = opened(ij, encode_roi(replace(roi, position=70_000)))
    assert (flat.getName(), flat.getGroup(), flat.getProperty("by")) == ("é 🧫#3", 9, "us")
    assert (flat.getPosition(), flat.hasHyperStackPosition()) == (70_000, False)
    hyper = opened(ij, encode_roi(replace(roi, slice=5, frame=6, group=0)))
    assert (hyper.getCPosition(), hyper.getZPosition(), hyper.getTPosition()) == (0, 5, 6)
    assert hyper.getStrokeColor() == color(0xFF00FF00)


def test_hyperstack_position_replaces_the_flat_one_as_in_imagej(ij):
    record = encode_roi(replace(TRIANGLE, position=7, frame=2))
    assert decode_roi(record).position == opened(ij, record).getPosition() == 0


def test_each_point_has_its_own_slice_and_counter(ij):
    roi = decode_roi(saved(ij, multi_point(ij)))
    assert roi.point_stack_positions.tolist() == [1, 300, 2]
    assert roi.point_counters.tolist() == [0, 2, 1]
    assert point_positions(roi).tolist() == [[4, 1], [5, 20.5], [60.25, 3]]
    assert (roi.position, roi.stroke_width) == (0, 0)


def test_multi_point_without_points_is_not_damaged(ij):
    roi = decode_roi(encode_roi(decode_roi(saved(ij, ij.gui.PointRoi()))))
    assert point_positions(roi).shape == (0, 2)
    assert fill(roi, SHAPE) is None


def test_more_than_65535_points(ij):
    vertices = np.random.default_rng(0).uniform(0, 500, (70_000, 2)).astype(np.float32).round()
    java_roi = opened(ij, encode_roi(Roi(Kind.POINTS, vertices)))
    assert np.array_equal(decode_roi(saved(ij, java_roi)).vertices, vertices)


def test_line_too_long_for_the_format_is_refused():
    with pytest.raises(InputError, match="65535 points"):
        encode_roi(Roi(Kind.FREELINE, np.zeros((70_000, 2), np.int32)))


def test_each_roi_has_one_role(ij):
    java_rois = [ij.gui.Roi(0, 0, 2, 2), ij.gui.Line(0, 0, 2, 2), multi_point(ij), image_roi(ij)]
    rois = [decode_roi(saved(ij, roi)) for roi in java_rois + decorations(ij)]
    roles = [[roi.is_area, roi.is_line, roi.is_points, roi.is_image, not roi.is_annotation] for roi in rois]
    assert np.array_equal(roles, np.eye(5)[[0, 1, 2, 3, 4, 4, 4]])


def test_image_roi_holds_its_tiff(ij):
    java_roi = image_roi(ij)
    roi = decode_roi(saved(ij, java_roi))
    assert (roi.box, roi.position) == ((3, 4, 3, 2), 2)
    assert roi.image_tiff == bytes(java_roi.getSerializedImage())


@pytest.mark.parametrize("left", [-70_000, -5001, -5000, 60_530, 70_000])
def test_written_coordinates_never_wrap(ij, left):
    shifted = replace(TRIANGLE, vertices=TRIANGLE.vertices + np.array([left - 1, 0], np.int32))
    for roi in (shifted, Roi(Kind.OVAL, box=(left, 2, 8, 6))):
        box = opened(ij, encode_roi(roi)).getBounds()
        assert (box.x, box.y, box.height) == (left, 2, 6)


def test_flat_box_at_the_top_edge_is_not_taken_for_a_wrapped_one(ij):
    record = encode_roi(Roi(Kind.RECTANGLE, box=(3, 0, 8, 0)))
    assert fill(decode_roi(record), SHAPE)[1].sum() == imagej_fill(ij, record).sum() == 8


def test_records_pass_to_and_from_roifile():
    theirs = roifile.ImagejRoi.frombytes(encode_roi(replace(TRIANGLE, group=300)))
    assert (theirs.name, theirs.group) == ("cell#1", 300)
    assert theirs.coordinates().tolist() == [[1, 2], [9, 3], [4, 8]]
    ours = decode_roi(theirs.tobytes())
    assert (ours.name, ours.group, ours.vertices.tolist()) == ("cell#1", 300, [[1, 2], [9, 3], [4, 8]])


def test_a_cut_anywhere_is_reported_with_the_file_and_the_roi():
    record = encode_roi(TRIANGLE)
    for size in range(len(record)):
        with pytest.raises(InputError, match=r"ROI 2 in cells\.tif is damaged"):
            decode_rois([record, record[:size]], "cells.tif")


def test_damaged_records_are_refused_or_harmless(ij):
    rng = np.random.default_rng(0)
    records = [record for kind in MAKERS for record in random_records(ij, kind, 2)]
    records += [saved(ij, roi) for roi in [*decorations(ij), image_roi(ij), multi_point(ij)]]
    refused = 0
    for _ in range(3000):
        record = bytearray(records[rng.integers(len(records))])
        for _ in range(rng.integers(1, 5)):
            at = rng.integers(4, 64 if rng.random() < 0.5 else len(record))
            record[at] = rng.choice([0, 1, 127, 128, 255, rng.integers(256)])
        try:
            roi = decode_roi(bytes(record))
        except InputError:
            refused += 1
            continue
        fill(roi, (20, 30))
        encode_roi(roi)
    assert 300 < refused < 2700
