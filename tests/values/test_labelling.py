import numpy as np
from scipy import ndimage

from unet_fiji_bridge.values.boxes import chunks_of, shape_of
from unet_fiji_bridge.values.labelling import Labelling
from unet_fiji_bridge.values.runs import Runs

LABELS = ndimage.median_filter(np.random.default_rng(0).integers(5, size=(1, 4, 9, 11)), (1, 1, 2, 2))
BOXES = chunks_of(LABELS.shape, (1, 3, 4, 5))
RUNS = Runs.joined([Runs.of(LABELS[box]).placed(box, LABELS.shape) for box in BOXES]).ascending()


def test_runs_of_blocks_give_back_the_whole_and_any_box():
    np.testing.assert_array_equal(RUNS.painted(LABELS.shape), LABELS)
    for box in chunks_of(LABELS.shape, (1, 2, 5, 3)):
        np.testing.assert_array_equal(RUNS.within(box, LABELS.shape).painted(shape_of(box)), LABELS[box])


def test_the_checksum_sees_every_pixel_and_no_cut():
    assert RUNS.checksum() == Runs.of(LABELS).checksum()
    for index in range(LABELS.size):
        changed = LABELS.copy()
        changed.flat[index] = (changed.flat[index] + 1) % 5
        assert Runs.of(changed).checksum() != RUNS.checksum()


def test_objects_have_the_boxes_masks_and_centroids_that_scipy_finds():
    objects = Labelling(LABELS.shape, RUNS, np.ones(4, np.int32), np.ones(4))
    for value, (found, box) in enumerate(zip(objects, ndimage.find_objects(LABELS[0]), strict=True), 1):
        assert found.box == box
        np.testing.assert_array_equal(found.mask, LABELS[0][box] == value)
    centres = ndimage.center_of_mass(np.ones(LABELS.shape), LABELS, range(1, 5))
    np.testing.assert_allclose(objects.extents.centroids_px, centres)
    np.testing.assert_array_equal(Labelling.of(list(objects), LABELS.shape).painted(), LABELS)
