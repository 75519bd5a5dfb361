from dataclasses import replace

import numpy as np
import pytest
import tifffile

from unet_fiji_bridge.annotations.sources import read_example, read_examples
from unet_fiji_bridge.commands.splitting import data_sets_of, hold_out

LABELS = np.pad(np.ones((4, 4), np.uint8), 4)


def example_of_class(index):
    example = read_example((LABELS, LABELS))
    classes = np.array([0, index], np.int32)
    return replace(example, labels=replace(example.labels, instance_classes=classes, class_names=("a", "b")))


@pytest.mark.parametrize(("count", "held"), [(1, 0), (4, 0), (5, 1), (50, 6), (400, 40)])
def test_about_an_eighth_is_held_out_and_never_trained_on(count, held):
    one = example_of_class(1)
    (training,), validation = hold_out([[replace(one) for _ in range(count)]])
    assert (len(training), len(validation)) == (count - held, held)
    assert not set(training) & set(validation)


def test_the_held_out_images_range_from_sparse_to_crowded():
    def with_objects(count):
        labels = np.arange(1, 65, dtype=np.uint8).reshape(8, 8)
        return read_example((labels, labels * (labels <= count)))

    _, validation = hold_out([[with_objects(count) for count in range(1, 25)]])
    assert [example.labels.instances.max() for example in validation] == [5, 13, 21]


@pytest.mark.parametrize("rare", range(5))
def test_the_only_image_of_a_class_stays_in_training(rare):
    examples = [example_of_class(1 + (index == rare)) for index in range(5)]
    assert examples[rare] in hold_out([examples])[0][0]


def test_each_folder_is_a_data_set_and_all_else_is_one(tmp_path):
    for folder, kind, name in np.ndindex(2, 2, 3):
        path = tmp_path / f"set{folder}" / ("images", "labels")[kind] / f"{name}.tif"
        path.parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, LABELS)
    data = [tmp_path / "set0", (LABELS, LABELS), tmp_path / "set1", (LABELS, LABELS)]
    assert [len(data_set) for data_set in data_sets_of(read_examples(data), data)] == [3, 2, 3]
