import numpy as np
import pytest
from scipy import ndimage

from tests.imagej.roi_oracle import SHAPE, imagej_fill, opened, our_fill, saved
from unet_fiji_bridge.imagej.roi_records import decode_roi, encode_roi
from unet_fiji_bridge.imagej.trace import trace_all
from unet_fiji_bridge.values.roi import Kind


def trace(mask, corner_yx=(0, 0)):
    return trace_all([mask], [corner_yx])[0]


def random_masks(count):
    """Noise of every density, some of it smoothed into blobs: holes, islands and diagonal contacts."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        noise = ndimage.gaussian_filter(rng.random(rng.integers(1, 45, 2)), rng.choice([0, 1, 4]))
        yield noise >= np.quantile(noise, rng.random())


def placed(mask, corner, shape=SHAPE):
    canvas = np.zeros(shape, bool)
    canvas[corner[0] : corner[0] + mask.shape[0], corner[1] : corner[1] + mask.shape[1]] = mask
    return canvas


def test_imagej_fills_a_traced_mask_to_the_same_pixels_before_and_after_saving_it(ij):
    masks = list(random_masks(300))
    corners = np.random.default_rng(1).integers(0, 45, (300, 2))
    rois = trace_all(masks, corners)
    assert {roi.kind for roi in rois} == {Kind.TRACED, Kind.COMPOSITE}
    for mask, corner, roi in zip(masks, corners, rois, strict=True):
        record = encode_roi(roi)
        assert np.array_equal(imagej_fill(ij, record), placed(mask, corner))
        assert np.array_equal(our_fill(decode_roi(saved(ij, opened(ij, record)))), placed(mask, corner))


def test_outline_is_the_one_that_the_wand_finds(ij):
    for noise in random_masks(100):
        parts = ndimage.label(noise, np.ones((3, 3)))[0]
        mask = ndimage.binary_fill_holes(parts == 1)
        processor = ij.process.ByteProcessor(mask.shape[1], mask.shape[0], mask.tobytes())
        wand = ij.gui.Wand(processor)
        y, x = np.argwhere(mask)[0].tolist()
        wand.autoOutline(x, y, 1.0, 1.0, ij.gui.Wand.EIGHT_CONNECTED)
        expected = zip(wand.xpoints[: wand.npoints], wand.ypoints[: wand.npoints], strict=True)
        roi = trace(mask)
        assert roi.kind is Kind.TRACED
        assert sorted(map(tuple, roi.vertices.tolist())) == sorted(expected)


def test_touching_labels_gain_no_gap(ij):
    labels = np.random.default_rng(0).choice([1, 2, 7], (30, 40)).repeat(3, 0).repeat(3, 1)
    rois = trace_all([labels == value for value in (1, 2, 7)], [(0, 0)] * 3)
    filled = [imagej_fill(ij, encode_roi(roi)) for roi in rois]
    assert np.array_equal(filled[0] + 2 * filled[1] + 7 * filled[2], labels)


def test_one_pixel_is_a_unit_square():
    assert trace(np.ones((1, 1), bool), (7, 4)).vertices.tolist() == [[4, 7], [5, 7], [5, 8], [4, 8]]


def test_no_masks_give_no_rois():
    assert trace_all([], []) == []


def test_empty_mask_is_refused():
    with pytest.raises(ValueError, match="empty mask"):
        trace_all([np.ones((2, 2), bool), np.zeros((2, 2), bool)], [(0, 0), (0, 0)])


def test_masks_keep_their_order_over_several_sheets():
    heights = range(200, 240)
    rois = trace_all([np.ones((h, 300 if h % 3 else 5), bool) for h in heights], [(h, 0) for h in heights])
    assert [roi.vertices[:, 1].max() for roi in rois] == [2 * h for h in heights]


@pytest.mark.parametrize("left", [32760, 60530, 65530, 100_000])
def test_objects_far_to_the_right_stay_in_place(ij, left):
    shape = (12, left + 20)
    for mask in (np.tri(10, dtype=bool), np.eye(10, dtype=bool) ^ np.tri(10, k=3, dtype=bool)):
        record = encode_roi(trace(mask, (1, left)))
        assert np.array_equal(imagej_fill(ij, record, shape), placed(mask, (1, left), shape))


def test_outline_of_more_than_65535_corners_survives(ij):
    comb = np.ones((2, 36_000), bool)
    comb[0, ::2] = False
    roi = trace(comb.T)
    assert len(roi.vertices) > 65535
    record = encode_roi(roi)
    assert opened(ij, record).getFloatPolygon().npoints == len(roi.vertices)
    assert np.array_equal(our_fill(decode_roi(record), (36_000, 2)), comb.T)
