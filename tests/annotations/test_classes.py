import numpy as np
import pytest

from tests.drawn import annotated, box, class_of_each, dots, squares
from unet_fiji_bridge.annotations.sources import read_example, read_examples
from unet_fiji_bridge.errors import InputError

BLANK = np.zeros((20, 30), np.uint8)


def read(*images, known=(), **options):
    pairs = [(BLANK, [box(name, x=5 * at) for at, name in enumerate(names)]) for names in images]
    return [example.labels for example in read_examples(pairs, known, **options)]


def test_unnamed_automatic_and_all_digit_names_are_one_class():
    (labels,) = read([None, "0012-0345", "7"])
    assert class_of_each(labels) == ["Foreground"] * 3


def test_classes_follow_first_appearance_across_images_after_the_known_ones():
    first, second = read(["nucleus"], ["vesicle", "cell", "nucleus"], known=["cell"])
    assert first.class_names == second.class_names == ("cell", "nucleus", "vesicle")
    assert second.instance_classes.tolist() == [0, 3, 1, 2]


def test_unnamed_rois_join_the_one_named_class_even_from_another_image():
    first, _ = read([None], ["cell#1"])
    assert (first.class_names, class_of_each(first)) == (("cell",), ["cell"])


def test_unnamed_rois_join_the_one_class_of_a_model():
    assert read([None], known=["worm"])[0].class_names == ("worm",)


@pytest.mark.parametrize(("names", "known"), [([None, "cell", "debris"], ()), ([None], ("cell", "debris"))])
def test_unnamed_rois_beside_several_classes_stop_and_list_them(names, known):
    with pytest.raises(InputError, match=r"no class name.*cell, debris"):
        read(names, known=known)


def test_a_class_for_each_roi_stops_even_if_the_names_repeat_in_every_image():
    with pytest.raises(InputError, match=r"class of its own: cell1, cell2.*--labels-are"):
        read(*[["cell1", "cell2"]] * 6)


def test_labels_are_settles_what_such_names_mean():
    assert read(["cell1", "cell2"], labels_are="classes")[0].class_names == ("cell1", "cell2")
    assert class_of_each(read(["cell1", "cell2"], labels_are="instances")[0]) == ["Foreground"] * 2


def test_one_object_of_each_of_two_kinds_is_two_classes():
    assert read(["embryo", "yolk"])[0].class_names == ("embryo", "yolk")


def test_groups_are_classes_where_names_give_none(tmp_path):
    rois = [box("0002-0004", group=2), box(x=10, group=1), box("cell", x=20, group=1)]
    assert class_of_each(read_example(annotated(tmp_path / "a.tif", rois)).labels) == [
        "Group 2",
        "Group 1",
        "cell",
    ]


def test_counters_are_classes_only_if_the_set_uses_several():
    one = (BLANK, [dots(None, (1, 1), (5, 5))])
    two = (BLANK, [dots(None, (1, 1), (5, 5), point_counters=[1, 0])])
    assert read_example(one).labels.class_names == ("Foreground",)
    first, second = (example.labels for example in read_examples([one, two]))
    assert first.class_names == ("Counter 0", "Counter 1")
    assert (first.points.classes.tolist(), second.points.classes.tolist()) == ([1, 1], [2, 1])


def test_a_finished_example_takes_on_the_classes_of_the_set():
    finished = read_example((BLANK, [box("b"), box("a", x=10), box("ignore", x=20)]))
    (again,) = read_examples([finished], ["a"])
    assert (again.labels.class_names, class_of_each(again.labels)) == (("a", "b"), ["b", "a"])
    assert np.array_equal(again.labels.instances, finished.labels.instances)
    assert np.array_equal(again.labels.ignore, finished.labels.ignore)


def test_a_mask_with_one_value_keeps_its_class_in_a_known_set():
    (example,) = read_examples([(BLANK, squares(2))], ["Class 1", "Class 2"], labels_are="classes")
    assert class_of_each(example.labels) == ["Class 2"]


@pytest.mark.parametrize("name", ["ignore1", "Ignored", "background"])
def test_a_region_that_is_no_object_is_not_merged_with_the_objects(name):
    with pytest.raises(InputError, match=f"{name} is read as a class of objects"):
        read([None, None, name])
    with pytest.raises(InputError, match=f"{name} is read as a class of objects"):
        read(["cell", name], labels_are="instances")
    assert read(["cell", name])[0].class_names == ("cell", name)


@pytest.mark.parametrize("twin", ["Cell", "cell."])
def test_names_that_nearly_agree_are_pointed_out(twin, capsys):
    read(["cell", twin])
    assert f"cell and {twin} are two classes" in capsys.readouterr().out
