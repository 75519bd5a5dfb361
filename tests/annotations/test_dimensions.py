import numpy as np
import pytest

from tests.drawn import annotated, box, squares
from unet_fiji_bridge.annotations.sources import read_example, read_examples
from unet_fiji_bridge.errors import InputError


@pytest.fixture
def stack(tmp_path):
    def write(name, slices, *others, file="a.tif"):
        return annotated(tmp_path / file, [*(box(name, position=z) for z in slices), *others], "ZYX", (6,))

    return write


def ignored_planes(labels):
    return np.flatnonzero(labels.ignore.all(axis=(2, 3))).tolist()


def test_numbers_link_slices_and_dense_objects_make_empty_slices_background(stack):
    labels = read_example(stack("cell#1", [2, 3, 4])).labels
    assert (labels.dims, labels.instances.max(), ignored_planes(labels)) == (3, 1, [])


def test_unnumbered_rois_are_2d_and_empty_slices_unannotated(stack):
    labels = read_example(stack("cell", [2, 3])).labels
    assert (labels.dims, labels.instances.max(), ignored_planes(labels)) == (2, 2, [0, 3, 4, 5])


def test_one_annotated_slice_is_enough(stack):
    assert ignored_planes(read_example(stack("cell#1", [6])).labels) == [0, 1, 2, 3, 4]


def test_dims_3_refuses_unnumbered_rois(stack):
    with pytest.raises(InputError, match="2 ROIs without a # number"):
        read_example(stack("cell", [2, 3]), dims=3)


def test_dims_2_takes_a_3d_object_apart(stack):
    path = stack("cell#1", [2, 3])
    for source in (path, read_example(path)):
        assert read_example(source, dims=2).labels.instances.max(axis=(2, 3)).tolist() == [[0, 1, 2, 0, 0, 0]]


def test_sparse_3d_annotation_asks_what_the_empty_slices_are(stack):
    path = stack("cell#1", [1, 3, 5])
    with pytest.raises(InputError, match=r"3 slices without ROIs.*--empty-planes ignore"):
        read_example(path)
    assert ignored_planes(read_example(path, empty_planes="ignore").labels) == [1, 3, 5]
    assert ignored_planes(read_example(path, empty_planes="background").labels) == []


def test_whole_slice_ignore_rois_make_the_other_empty_slices_background(stack):
    labels = read_example(stack("cell#1", [1, 3], box("ignore", 0, 0, 30, 20, position=2))).labels
    assert ignored_planes(labels) == [1]


def test_an_empty_frame_is_unannotated_in_3d_too_and_ids_stay_within_a_frame(tmp_path):
    rois = [box("cell#1", slice=z, frame=t) for t in (1, 3) for z in (1, 2)]
    labels = read_example(annotated(tmp_path / "a.tif", rois, "TZYX", (3, 3))).labels
    assert ignored_planes(labels) == [3, 4, 5]
    assert labels.instances.max(axis=(1, 2, 3)).tolist() == [1, 0, 2]


def test_a_set_is_3d_as_a_whole_or_stops(stack, tmp_path):
    linked = stack("cell#1", [2, 3])
    single = stack("cell#1", [2], file="b.tif")
    assert [e.labels.dims for e in read_examples([linked, single], empty_planes="ignore")] == [3, 3]
    with pytest.raises(InputError, match=r"one slice in flat\.tif.*--dims 2"):
        read_examples([linked, annotated(tmp_path / "flat.tif", [box("cell")])])


def test_a_label_volume_is_3d_unless_no_object_spans_slices():
    volume = np.stack([squares(1, 2), squares(1, 2), squares()])
    labels = read_example((volume, volume)).labels
    assert (labels.dims, labels.instances.max(), ignored_planes(labels)) == (3, 2, [])
    assert ignored_planes(read_example((volume, volume), empty_planes="ignore").labels) == [2]
    assert read_example((volume, np.stack([squares(1, 2), squares(3, 4), squares()]))).labels.dims == 2
