"""Worked examples. A box is 4 x 3 pixels unless it says otherwise."""

import math

import numpy as np
import pytest

from benchmarks.metrics_check import spoilt
from tests.drawn import box, dots, squares
from unet_fiji_bridge import evaluate
from unet_fiji_bridge.evaluation.scores import count_by_overlap
from unet_fiji_bridge.evaluation.validation import validation_of

PLANE, STACK = np.zeros((20, 30), np.uint8), np.zeros((6, 20, 30), np.uint8)


def scored(true, found, image=PLANE, **options):
    return evaluate((image, true), against=found, **options)


def test_every_score_by_hand():
    # Exact, shifted by one pixel (IoU 9/15), inside a far larger one (12/36), missed, and invented.
    true = [box(x=0), box(x=6), box(x=12), box(y=12)]
    found = [box(x=0), box(x=7), box(x=12, height=9), box(x=22, y=14)]
    scores = scored(true, found).overall
    assert scores.segmentation == {
        0.5: (2, 2, 2),
        0.6: (2, 2, 2),
        **dict.fromkeys((0.7, 0.8, 0.9), (1, 3, 3)),
    }
    assert scores.detection == (3, 1, 1)
    assert scores.pixels == (33, 39, 15)
    assert (scores.pixel_iou, scores.pixels.f1) == pytest.approx((33 / 87, 66 / 120))
    assert (scores.object_iou, scores.seg) == pytest.approx(((1 + 0.6) / 4, (1 + 0.6 + 1 / 3) / 4))
    assert scores.mean_ap == pytest.approx((2 / 3 + 3 / 7) / 5)


def test_an_object_cut_in_equal_halves_matches_one_but_has_no_seg():
    scores = scored([box()], [box(width=2), box(x=4, width=2)]).overall
    assert (scores.segmentation[0.5], scores.object_iou, scores.seg) == ((1, 1, 0), 0.5, 0)


def test_counts_are_pooled_and_not_averaged_over_images():
    evaluation = evaluate([(PLANE, squares(1, 2, 3)), (PLANE, squares(1))], against=[squares(1, 2, 3), PLANE])
    assert evaluation.overall.segmentation[0.5].ap == 3 / 4
    assert [scores.segmentation[0.5].ap for _, scores in evaluation.by_image] == [1, 0]


def test_empty_images_count_their_errors_and_have_no_score_without_any():
    assert scored(PLANE, squares(1, 2)).overall.segmentation[0.5] == (0, 2, 0)
    assert scored(squares(1, 2), PLANE).overall.segmentation[0.5] == (0, 0, 2)
    nothing = scored(PLANE, PLANE)
    assert all(
        map(math.isnan, (nothing.overall.detection.f1, nothing.overall.seg, nothing.overall.pixel_iou))
    )
    assert validation_of(nothing, 0.1).score == 0


def test_ignored_pixels_never_count():
    true = [box(x=17, y=0), box("ignore", x=20, y=0, width=10, height=20)]
    reaching_in, inside, mostly_inside = box(x=17, y=0, width=12), box(x=24, y=6), box(x=19, y=10)
    scores = scored(true, [reaching_in, inside, mostly_inside, box(x=17, y=15)]).overall
    assert scores.segmentation[0.9] == scores.detection == (1, 1, 0)
    assert scores.pixels == (9, 3 + 9, 0)


def test_what_the_second_set_ignores_does_not_count_either():
    ignored = box("ignore", x=10, y=0, width=20, height=20)
    assert scored([box(), box(x=20)], [box(), ignored]).overall.segmentation[0.5] == (1, 0, 0)
    assert scored([dots("a", (3, 3), (20, 3))], [dots("a", (3, 3)), ignored]).overall.detection == (1, 0, 0)


def test_a_sparse_stack_is_judged_on_its_annotated_slices():
    true = [box("cell#1", position=z) for z in (2, 5)]
    found = np.zeros(STACK.shape, int)
    found[:, 2:5, 2:6], found[2:4, 10:14, 10:14] = 1, 2
    evaluation = evaluate((STACK, true), against=found, axes="ZYX", empty_planes="ignore")
    assert evaluation.overall.segmentation[0.9] == (1, 0, 0)
    assert evaluation.overall.pixels == (24, 0, 0)


def test_objects_are_volumes_in_3d_and_sections_in_2d():
    true, found = np.zeros((2, *STACK.shape), int)
    true[0:4, 2:5, 2:6] = found[1:4, 2:5, 2:6] = 1
    assert scored(true, found, STACK).overall.object_iou == 3 / 4
    assert scored(true, found, STACK, dims=2).overall.segmentation[0.9] == (3, 0, 1)
    assert scored(true, STACK, STACK).overall.segmentation[0.5] == (0, 0, 1)


def test_objects_match_within_their_class_whatever_the_order_of_classes():
    true = [box("a", x=0), box("b", x=6), box("b", x=12)]
    evaluation = scored(true, [box("b", x=12), box("a", x=6), box("a", x=0), box("c", x=20)])
    by_class = {name: scores.segmentation[0.5] for name, scores in evaluation.by_class.items()}
    assert by_class == {"a": (1, 1, 0), "b": (1, 0, 1), "c": (0, 1, 0)}
    assert evaluation.overall.segmentation[0.5] == evaluation.overall.detection == (2, 2, 1)


def test_class_masks_get_pixel_scores_for_each_class():
    true, found = np.zeros((2, 20, 30), int)
    true[:, :10], true[:, 10:20] = 1, 2
    found[:, :15], found[:, 15:20] = 1, 2
    by_class = scored(true, found, labels_are="classes").by_class
    assert {name: (s.pixel_iou, s.pixels.f1) for name, s in by_class.items()} == {
        "Class 1": (2 / 3, 4 / 5),
        "Class 2": (1 / 2, 2 / 3),
    }


def test_points_match_one_to_one_up_to_the_distance():
    true, found = [dots("a", (5, 5), (20, 5))], [dots("a", (5, 6), (6, 6), (23, 9))]
    assert scored(true, found).overall.detection == (2, 1, 0)
    assert scored(true, found, match_distance=4.9).overall.detection == (1, 2, 1)


@pytest.mark.parametrize(
    ("options", "hits"),
    [({"axes": "ZYX"}, 1), ({"axes": "ZYX", "pixel_size": "3,1,1"}, 0), ({"axes": "TYX"}, 0)],
)
def test_distance_follows_the_calibration_and_never_crosses_frames(options, hits):
    true, found = [dots("a", (5, 5), position=1)], [dots("a", (5, 5), position=3)]
    detection = scored(true, found, STACK, empty_planes="background", **options).overall.detection
    assert detection == (hits, 1 - hits, 1 - hits)


def test_points_and_outlines_meet_at_centroids_and_have_no_overlap_scores():
    points, outlines = [dots("a", (3.5, 3), (20, 15))], [box()]
    for evaluation, expected in (
        (scored(points, outlines, match_distance=0.01), (1, 0, 1)),
        (scored(outlines, points, match_distance=0.01), (1, 1, 0)),
    ):
        assert evaluation.overall.detection == expected
        assert evaluation.overall.segmentation[0.5] == evaluation.overall.pixels == (0, 0, 0)
        assert "segmentation" not in evaluation.as_dict()
        assert "IoU" not in repr(evaluation)


def test_the_scores_are_stardists():
    """The numbers are from stardist.matching 0.9.2, by `benchmarks.metrics_check.stardists`."""
    rng = np.random.default_rng(0)
    y, x = np.ogrid[:200, :200]
    labels = np.zeros((200, 200), np.int32)
    for value, (row, column, radius) in enumerate(rng.uniform((0, 0, 5), (200, 200, 14), (90, 3)), 1):
        labels[np.hypot(y - row, x - column) < radius] = value
    evaluation = scored(labels, spoilt(labels, rng), labels)
    counts = [count_by_overlap(evaluation.comparisons, None, iou) for iou in (0.1, 0.3, 0.5, 0.7, 0.9)]
    assert counts == [(65, 11, 22), (59, 17, 28), (50, 26, 37), (35, 41, 52), (7, 69, 80)]
    assert evaluation.overall.object_iou == pytest.approx(0.4408249, abs=1e-6)
