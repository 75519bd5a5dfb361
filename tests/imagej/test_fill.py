import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.imagej.roi_oracle import (
    MAKERS,
    SHAPE,
    fill,
    imagej_fill,
    on_canvas,
    opened,
    our_fill,
    polygon,
    random_records,
    saved,
)
from unet_fiji_bridge.imagej.fill import fill_all, point_positions
from unet_fiji_bridge.imagej.roi_files import read_roi_file
from unet_fiji_bridge.imagej.roi_records import decode_roi, decode_rois, encode_roi
from unet_fiji_bridge.values.roi import Kind, Roi

FILLS = Path(__file__).parents[1] / "data" / "imagej-fills"
TYPES = [
    *("rectangle", "rectangle-subpixel", "rectangle-rounded", "rotated-rectangle", "oval", "oval-subpixel"),
    *("ellipse", "polygon", "freehand-subpixel", "self-crossing", "spline", "composite"),
]


def painted(rois, shape):
    labels = np.zeros(shape, np.uint16)
    for number, patch in enumerate(fill_all(rois, shape), 1):
        labels[on_canvas(patch, shape)] = number
    return labels


def records_in(path):
    if path.suffix == ".roi":
        return [path.read_bytes()]
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return [archive.read(entry) for entry in archive.infolist()]
    with tifffile.TiffFile(path) as tiff:
        metadata = tiff.imagej_metadata or {}
    found = [metadata[key] for key in ("ROI", "Overlays") if key in metadata]
    return [record for item in found for record in (item if isinstance(item, list) else [item])]


@pytest.mark.parametrize("name", TYPES)
def test_fills_are_those_that_imagej_154_saved(name):
    expected = tifffile.imread(FILLS / f"{name}.expected.tif")
    assert np.array_equal(painted(read_roi_file(FILLS / f"{name}.zip"), expected.shape), expected)


def test_rotated_rectangle_is_rebuilt_from_its_axis():
    # Scripts save one as a polygon. The tool saves a freehand ROI (type 7), of which only the axis counts.
    records = [record[:6] + b"\x07" + record[7:] for record in records_in(FILLS / "rotated-rectangle.zip")]
    rois = decode_rois(records, "test")
    expected = tifffile.imread(FILLS / "rotated-rectangle.expected.tif")
    assert {roi.kind for roi in rois} == {Kind.ROTATED_RECTANGLE}
    assert np.array_equal(painted(rois, expected.shape), expected)
    assert np.array_equal(painted(decode_rois(map(encode_roi, rois), "test"), expected.shape), expected)


@pytest.mark.parametrize("kind", MAKERS)
def test_random_rois_fill_as_in_imagej(ij, kind):
    records = random_records(ij, kind, 120)
    expected = [imagej_fill(ij, record) for record in records]
    patches = fill_all(decode_rois(records, kind), SHAPE)
    pairs = zip(patches, expected, strict=True)
    assert [i for i, (patch, mask) in enumerate(pairs) if not np.array_equal(on_canvas(patch), mask)] == []
    assert sum(mask.any() for mask in expected) > 60


def test_mixed_kinds_keep_their_order(ij):
    records = [record for kind in MAKERS for record in random_records(ij, kind, 30, seed=1)]
    records = [records[i] for i in np.random.default_rng(0).permutation(len(records))]
    for record, patch in zip(records, fill_all(map(decode_roi, records), SHAPE), strict=True):
        assert np.array_equal(on_canvas(patch), imagej_fill(ij, record))


def test_other_peoples_rois_fill_as_in_imagej(ij, public_data):
    paths = sorted((public_data / "imagej-rois").glob("*/*"))
    records = [r for path in paths if path.suffix in (".roi", ".zip", ".tif") for r in records_in(path)]
    areas = 0
    for record in records:
        roi, box = decode_roi(record), opened(ij, record).getBounds()
        if roi.kind is Kind.ROTATED_RECTANGLE and ij.IJ.getVersion() < "1.54":
            continue
        shape = box.y + box.height + 8, box.x + box.width + 8
        assert np.array_equal(our_fill(roi, shape), imagej_fill(ij, record, shape)), roi.name
        areas += roi.is_area
    assert areas > 1850


def test_square_of_side_ten_covers_a_hundred_pixels():
    square = Roi(Kind.POLYGON, np.array([[2, 3], [12, 3], [12, 13], [2, 13]]))
    window, mask = fill(square, SHAPE)
    assert window == np.s_[3:13, 2:12]
    assert mask.all()


def test_areas_count_from_pixel_corners_and_points_from_centres(ij):
    point = decode_roi(saved(ij, ij.gui.PointRoi(4.0, 7.0)))
    line = decode_roi(saved(ij, ij.gui.Line(4, 7, 5, 7)))
    area = decode_roi(saved(ij, polygon(ij, [[4, 7], [5, 7], [5, 8], [4, 8]], ij.gui.Roi.POLYGON)))
    assert point_positions(point).tolist() == [[7, 4]]
    assert np.argwhere(our_fill(point)).tolist() == np.argwhere(our_fill(area)).tolist() == [[7, 4]]
    assert np.argwhere(our_fill(line)).tolist() == [[7, 4], [7, 5]]


def test_ring_keeps_its_hole(ij):
    ring = ij.gui.ShapeRoi(ij.gui.Roi(0, 0, 9, 9)).not_(ij.gui.ShapeRoi(ij.gui.Roi(3, 3, 2, 2)))
    assert our_fill(decode_roi(saved(ij, ring))).sum() == 81 - 4


def test_roi_past_the_top_left_is_clipped(ij):
    roi = polygon(ij, [[-40, -30], [5, -30], [5, 2], [-40, 2]], ij.gui.Roi.POLYGON)
    assert fill(decode_roi(saved(ij, roi)), SHAPE)[0] == np.s_[0:2, 0:5]


@pytest.mark.parametrize("left", [32760, 40000, 60520, 70000])
@pytest.mark.parametrize("reach", [30, 33000])
def test_coordinates_above_32767_fill_as_in_imagej(ij, left, reach):
    shape = (12, 70100)
    triangle = polygon(ij, [[left + 30 - reach, 1], [left + 30, 3], [left + 9, 11]], ij.gui.Roi.POLYGON)
    for java_roi in (triangle, ij.gui.OvalRoi(left + 30 - reach, 1, reach, 9)):
        record = saved(ij, java_roi)
        assert np.array_equal(our_fill(decode_roi(record), shape), imagej_fill(ij, record, shape))


def test_nothing_to_fill_is_none():
    for roi in (
        Roi(Kind.RECTANGLE, box=(120, 0, 5, 5)),
        Roi(Kind.OVAL, box=(-19, -19, 20, 20)),
        Roi(Kind.POLYGON, np.array([[1, 1], [9, 9], [5, 5]])),
        Roi(Kind.POLYLINE, np.array([[-9, -9], [-3, 50]])),
        Roi(Kind.TEXT, box=(0, 0, 5, 5)),
        Roi(Kind.ARROW, np.array([[1, 1], [9, 9]])),
    ):
        assert fill(roi, SHAPE) is None


FAR = np.array([[-9e8, -9e8], [9e8, -8e8], [9e8, 9e8], [-9e8, 8e8]], np.float32)
ACROSS = np.array([[-9e8, 40], [9e8, 40]], np.float32)


@pytest.mark.parametrize(
    "roi",
    [
        Roi(Kind.RECTANGLE, box=(-4e8, -4e8, 9e8, 9e8)),
        Roi(Kind.RECTANGLE, box=(-4e8, -4e8, 9e8, 9e8), corner_diameter=30000),
        Roi(Kind.OVAL, box=(-4e8, -4e8, 9e8, 9e8)),
        Roi(Kind.POLYGON, FAR),
        Roi(Kind.POLYGON, FAR, spline=True),
        Roi(Kind.ELLIPSE, ACROSS, breadth=0.5),
        Roi(Kind.LINE, ACROSS, stroke_width=30000),
        Roi(Kind.POLYLINE, ACROSS, stroke_width=30000),
    ],
    ids=lambda roi: roi.kind.value,
)
def test_huge_roi_covers_the_image_in_little_memory(roi):
    tracemalloc.start()
    mask = our_fill(roi)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert mask.all()
    assert peak < 64e6


def test_large_masks_and_long_outlines_are_filled_in_pieces(ij):
    shape = (700, 900)
    zigzag = np.random.default_rng(0).uniform(-20, 920, (1500, 2)).astype(np.float32)
    rois = [Roi(Kind.POLYGON, zigzag[start:]) for start in (0, 1400, 1490)]
    for roi, patch in zip(rois, fill_all(rois, shape), strict=True):
        assert np.array_equal(on_canvas(patch, shape), imagej_fill(ij, encode_roi(roi), shape))
