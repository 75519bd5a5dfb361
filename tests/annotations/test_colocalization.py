import numpy as np
import pytest

from tests.drawn import box, dots
from unet_fiji_bridge.annotations.colocalization import colocalized
from unet_fiji_bridge.annotations.sources import read_examples
from unet_fiji_bridge.errors import InputError


def joined(rois, rule, axes="YX", **options):
    """The points as (class, z, y, x)."""
    pixels = np.zeros((3, 20, 30)[-len(axes) :], np.uint8)
    (example,) = colocalized(read_examples([(pixels, rois)], axes=axes, **options), rule)
    points, names = example.labels.points, example.labels.class_names
    return [(names[k - 1], *at) for k, at in zip(points.classes, points.positions_px.tolist(), strict=True)]


def test_a_pair_becomes_one_point_midway_and_the_rest_stay():
    rois = [dots("red", (4, 4), (20, 4)), dots("green", (6, 5), (20, 15)), dots("blue", (5, 4))]
    assert joined(rois, "red, green, both, 3") == [
        ("both", 0, 4.5, 5),
        ("red", 0, 4, 20),
        ("green", 0, 15, 20),
        ("blue", 0, 4, 5),
    ]


def test_the_nearest_pair_goes_first_even_if_that_leaves_fewer_pairs():
    rois = [dots("a", (2, 5), (5, 5)), dots("b", (4, 5), (7, 5))]
    assert joined(rois, "a,b,c,2.5") == [("a", 0, 5, 2), ("c", 0, 5, 4.5), ("b", 0, 5, 7)]


@pytest.mark.parametrize(("distance", "count"), [("4", 2), ("4.1px", 1), ("2um", 2), ("2.1 µm", 1)])
def test_points_must_be_closer_than_the_distance(distance, count):
    assert len(joined([dots("a", (2, 5)), dots("b", (6, 5))], f"a,b,c,{distance}", pixel_size=0.5)) == count


@pytest.mark.parametrize(
    ("axes", "options", "count"),
    [
        ("ZYX", {"pixel_size": "1,0.5,0.5"}, 1),
        ("ZYX", {"pixel_size": "2,0.5,0.5"}, 2),
        ("ZYX", {"dims": 2}, 2),
        ("TYX", {}, 2),
    ],
)
def test_slices_are_as_far_apart_as_calibrated_and_frames_are_separate(axes, options, count):
    rois = [dots("a", (5, 5), position=1), dots("b", (5, 5), position=2)]
    assert len(joined(rois, "a,b,c,3", axes, **options)) == count


def test_a_class_that_is_there_already_is_reused():
    rois = [dots("c", (20, 9)), dots("a", (5, 5)), dots("b", (5, 5))]
    (example,) = colocalized(read_examples([(np.zeros((20, 30)), rois)]), "a,b,c,3")
    assert (example.labels.class_names, example.labels.points.classes.tolist()) == (("c", "a", "b"), [1, 1])


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        *((rule, "takes two classes") for rule in ("a,b,3", "a,b,c,1,5", "a,b,c,0", "a,b,c,-1", "a,b,,3")),
        ("a,a,c,3", "three different"),
        ("a,b,ignore,3", "cannot name"),
        ("a,B,c,3", "names the class B, but the annotations have a, b"),
        ("a,b,c,2um", "pixel size of array 1 is unknown"),
    ],
)
def test_a_bad_rule_is_explained(rule, message):
    with pytest.raises(InputError, match=message):
        joined([dots("a", (5, 5)), dots("b", (5, 5))], rule)


def test_outlines_cannot_be_joined():
    with pytest.raises(InputError, match="joins points"):
        joined([box("a"), box("b", x=9)], "a,b,c,3")
