import numpy as np
import PIL.Image
import pytest
import tifffile

from tests.drawn import annotated, class_of_each, picture, squares
from unet_fiji_bridge.annotations.sources import read_example, read_examples
from unet_fiji_bridge.errors import InputError

BLANK = np.zeros((20, 30), np.uint8)


def labels_of(mask, **options):
    return read_example((BLANK, mask), **options).labels


@pytest.mark.parametrize("dtype", [np.int32, np.uint64, np.float32])
def test_values_are_instances_whatever_their_gaps_and_parts(dtype):
    labels = labels_of(squares(70000, 5, 70000, dtype=dtype))
    assert np.array_equal(labels.instances[0, 0], squares(2, 1, 2))
    assert not labels.ignore.any()


@pytest.mark.parametrize("mask", [squares(255, 255), squares(1, 1) > 0, squares(1, 1) + 1])
def test_a_two_valued_mask_is_foreground_and_background(mask):
    assert np.array_equal(labels_of(mask).instances[0, 0], squares(1, 2))


def test_parts_that_only_share_a_corner_are_two_objects():
    assert labels_of(np.eye(20, 30, dtype=np.uint8)).instances.max() == 20


def test_mask_zero_ignore_is_the_plugins_convention():
    mask = squares(2, 3) + 1
    mask[-1] = 0
    labels = labels_of(mask, mask_zero="ignore")
    assert np.array_equal(labels.instances[0, 0], squares(1, 2))
    assert np.array_equal(labels.ignore[0, 0], mask == 0)


def test_a_few_values_in_many_parts_stop_and_ask():
    mask = squares(*[1, 2] * 5)
    with pytest.raises(InputError, match="only 2 values, each in many separate parts"):
        labels_of(mask)
    assert labels_of(mask, labels_are="instances").instances.max() == 2
    assert class_of_each(labels_of(mask, labels_are="classes")) == ["Class 1", "Class 2"] * 5


def test_an_empty_label_file_is_an_empty_example():
    labels = labels_of(BLANK)
    assert (labels.instances.any(), labels.ignore.any(), labels.class_names) == (
        False,
        False,
        ("Foreground",),
    )


@pytest.mark.parametrize(
    ("masks", "names"),
    [
        ([squares(255), squares(1), squares()], ("Foreground",)),
        ([squares(255), squares(128)], ("Class 255", "Class 128")),
    ],
)
def test_the_values_in_a_masks_folder_are_classes_of_the_whole_set(tmp_path, masks, names):
    for at, mask in enumerate(masks):
        picture(tmp_path / f"images/{at}.png", BLANK)
        picture(tmp_path / f"masks/{at}.png", mask)
    assert read_examples([tmp_path])[0].labels.class_names == names


def test_a_palette_label_file_gives_its_indices_and_a_grey_rgb_one_its_values(tmp_path):
    indexed = PIL.Image.fromarray(squares(1, 2))
    indexed.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    indexed.save(tmp_path / "indexed.png")
    for path in (tmp_path / "indexed.png", picture(tmp_path / "rgb.png", np.dstack([squares(1, 2)] * 3))):
        assert np.array_equal(labels_of(path).instances[0, 0], squares(1, 2))


def test_a_label_stack_follows_the_image_whatever_it_calls_its_axis(tmp_path):
    tifffile.imwrite(tmp_path / "labels.tif", np.stack([squares(1, 2)] * 5), imagej=True)
    labels = read_example(annotated(tmp_path / "a.tif", [], "TYX", (5,)), rois=tmp_path / "labels.tif").labels
    assert labels.instances.max(axis=(1, 2, 3)).tolist() == [2, 4, 6, 8, 10]


@pytest.mark.parametrize(
    ("name", "mask", "message"),
    [
        ("m.png", squares(1).T, r"m\.png has shape \(30, 20\).*must have shape \(20, 30\)"),
        ("m.png", np.dstack([squares(1), squares(2), BLANK]), "colour picture"),
        ("m.jpg", squares(255), "JPEG"),
        ("m.tif", squares(0.5, dtype=np.float32), "not whole numbers"),
        ("m.tif", squares(np.nan, dtype=np.float32), "not whole numbers"),
        ("m.tif", squares(-1, dtype=np.int16), "not whole numbers from 0 up"),
    ],
)
def test_what_is_no_label_image_is_refused(tmp_path, name, mask, message):
    with pytest.raises(InputError, match=message):
        labels_of(picture(tmp_path / name, mask))


def test_a_palette_of_greys_gives_the_greys_even_if_white_comes_first(tmp_path):
    indexed = PIL.Image.fromarray((squares(1, 1) == 0).astype(np.uint8))
    indexed.putpalette([255, 255, 255, 0, 0, 0])
    indexed.save(tmp_path / "shrunk.png")
    assert np.array_equal(labels_of(tmp_path / "shrunk.png").instances[0, 0], squares(1, 2))


def data_set(folder, kind, mask):
    picture(folder / "images/a.png", np.zeros(mask.shape, np.uint8))
    picture(folder / kind / "a.png", mask)
    return [folder]


def test_numbered_objects_in_a_masks_folder_stop_and_ask(tmp_path):
    data = data_set(tmp_path, "masks", squares(*range(1, 11)))
    with pytest.raises(InputError, match=r"10 values.*--labels-are instances"):
        read_examples(data)
    assert class_of_each(read_examples(data, labels_are="instances")[0].labels) == ["Foreground"] * 10
    assert len(read_examples(data, labels_are="classes")[0].labels.class_names) == 10


@pytest.mark.parametrize("kind", ["labels", "masks"])
def test_a_mask_resized_with_interpolation_is_refused(tmp_path, kind):
    disk = (np.hypot(*np.indices((900, 900)) - 450) < 400).astype(np.uint8) * 255
    blurred = np.array(PIL.Image.fromarray(disk).resize((700, 700), PIL.Image.Resampling.BILINEAR))
    with pytest.raises(InputError, match="threshold it first"):
        read_examples(data_set(tmp_path, kind, blurred))


def test_a_palette_that_was_left_black_loses_no_labels(tmp_path):
    indexed = PIL.Image.fromarray(squares(1, 2))
    indexed.putpalette([0] * 768)
    indexed.save(tmp_path / "black.png")
    assert np.array_equal(labels_of(tmp_path / "black.png").instances[0, 0], squares(1, 2))
