import numpy as np
import pytest

from tests.drawn import annotated, box, class_of_each, dots, picture, squares
from unet_fiji_bridge.annotations.sources import find_images, open_image, read_example, read_examples
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.roi_files import write_roi_set
from unet_fiji_bridge.imagej.roi_records import encode_roi

BLANK = np.zeros((20, 30), np.uint8)


def test_a_folder_gives_its_images_in_natural_order_without_strays_and_results(tmp_path):
    images = ["t1.TIF", "T2.png", "t10.tiff", "zé llen.JPG"]
    for name in [*images, "._t1.TIF", "Thumbs.db", "t1.csv", "t1.labels.tif", "t1.overlay.tif"]:
        (tmp_path / name).touch()
    (tmp_path / "old.tif").mkdir()
    assert [path.name for path in find_images([tmp_path, tmp_path / "T2.png"])] == images
    assert find_images([tmp_path / "t1.overlay.tif"]) == [tmp_path / "t1.overlay.tif"]


@pytest.mark.parametrize("read", [find_images, read_examples])
def test_a_missing_path_and_an_empty_folder_are_named(tmp_path, read):
    with pytest.raises(InputError, match=r"no file or folder .*gone\.tif"):
        read([tmp_path / "gone.tif"])
    with pytest.raises(InputError, match=f"no .*images in .*{tmp_path.name}"):
        read([tmp_path])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chanel": 1}, "no option 'chanel'"),
        ({"dims": 4}, "--dims must be 2 or 3"),
        ({"labels_are": "class"}, "--labels-are must be classes or instances"),
        ({"channel": 0}, "no channel 0"),
        ({"channel": "red"}, "whole number"),
        ({"pixel_size": "0,65"}, "decimal point"),
        ({"pixel_size": "1,5"}, "decimal point"),
        ({"pixel_size": float("nan")}, "--pixel-size"),
        ({"frame_interval": -1}, "above 0"),
        ({"axes": "ZYX"}, "does not fit"),
    ],
)
def test_a_wrong_option_is_an_error(options, message):
    with pytest.raises(InputError, match=message):
        read_example((BLANK, BLANK), **options)


def test_options_replace_the_files_calibration_and_none_is_not_given(tmp_path):
    path = annotated(tmp_path / "a.tif", [], "ZYX", (3,), unit="um", spacing=2, resolution=(2, 2))
    assert open_image(path, pixel_size=None, channel=None).voxel_size_um == (2, 0.5, 0.5)
    assert open_image(path, pixel_size=0.1).voxel_size_um == (2, 0.1, 0.1)
    image = open_image(path, pixel_size="3, 0.2, 0.1", frame_interval=60)
    assert (image.voxel_size_um, image.frame_interval_s) == ((3, 0.2, 0.1), 60)


def test_channel_counts_from_one():
    pixels = np.arange(3).reshape(3, 1, 1) + BLANK
    image = open_image(pixels, axes="CYX", channel=2)
    assert (image.channels, image.pixels.max(), image.whole.channels) == (1, 1, 3)


@pytest.mark.parametrize("shape", [(2, 20, 30), (20, 30, 6), (20, 30, 1)])
def test_labels_tell_which_axis_of_an_array_is_the_channels(shape):
    assert read_example((np.zeros(shape), squares(1))).image.grid == (1, 1, 20, 30)


def test_an_image_without_annotations_says_how_to_add_them(tmp_path):
    with pytest.raises(InputError, match=r"a\.tif has no annotations.*overlay.*--rois"):
        read_example(annotated(tmp_path / "a.tif"))


@pytest.mark.parametrize("stray", [box(), box("0003-0004"), dots(None, (3, 3))])
def test_an_unnamed_selection_counts_only_when_asked_for(tmp_path, stray):
    path = annotated(tmp_path / "a.tif", selection=stray)
    with pytest.raises(InputError, match="--rois selection"):
        read_example(path)
    labels = read_example(path, rois="selection").labels
    assert labels.instances.max() + len(labels.points) == 1


def test_a_named_or_multi_point_selection_counts_unless_there_is_an_overlay(tmp_path):
    path = tmp_path / "a.tif"
    assert read_example(annotated(path, selection=box("cell"))).labels.class_names == ("cell",)
    assert len(read_example(annotated(path, selection=dots(None, (3, 3), (9, 9)))).labels.points) == 2
    assert read_example(annotated(path, [box("worm")], selection=box("cell"))).labels.class_names == ("worm",)


@pytest.mark.parametrize(
    "name", ["my zé.zip", "MY ZE\u0301.ZIP", "my zé.png.zip", "my zé_RoiSet.zip", "RoiSet.zip"]
)
def test_a_roi_set_beside_the_image_is_found_with_its_repeated_names(tmp_path, name):
    write_roi_set(tmp_path / name, [box("cell"), box("cell", x=10)])
    example = read_example(picture(tmp_path / "my zé.png", BLANK))
    assert class_of_each(example.labels) == ["cell", "cell"]
    assert example.files == (tmp_path / "my zé.png", tmp_path / name)


def test_a_single_roi_file_beside_the_image_is_found(tmp_path):
    (tmp_path / "a.roi").write_bytes(encode_roi(box("cell")))
    assert np.count_nonzero(read_example(picture(tmp_path / "a.png", BLANK)).labels.instances) == 12


def test_a_selection_saved_under_the_images_name_has_no_class(tmp_path):
    (tmp_path / "a.roi").write_bytes(encode_roi(box("a")))
    assert read_example(picture(tmp_path / "a.png", BLANK)).labels.class_names == ("Foreground",)


def test_one_roi_set_is_never_put_on_several_images(tmp_path):
    write_roi_set(tmp_path / "RoiSet.zip", [box()])
    images = [picture(tmp_path / name, BLANK) for name in ("a.png", "b.png")]
    with pytest.raises(InputError, match="is annotated"):
        read_examples([tmp_path])
    with pytest.raises(InputError, match="only one image"):
        read_examples(images, rois=tmp_path / "RoiSet.zip")


def test_an_unannotated_image_in_a_folder_is_left_out_by_name(tmp_path, capsys):
    annotated(tmp_path / "a.tif", [box()])
    annotated(tmp_path / "b.tif")
    annotated(tmp_path / "c.tif")
    assert [example.image.name for example in read_examples([tmp_path])] == ["a.tif"]
    assert capsys.readouterr().out == "b.tif, c.tif: no annotations, so left out.\n"


def test_our_overlay_stands_in_for_an_image_only_if_that_has_no_annotations(tmp_path):
    annotated(tmp_path / "a.tif", [box()])
    annotated(tmp_path / "b.tif")
    for stem in "abc":
        annotated(tmp_path / f"{stem}.overlay.tif", [box()])
    names = [example.image.name for example in read_examples([tmp_path])]
    assert names == ["a.tif", "b.overlay.tif", "c.overlay.tif"]


def test_files_in_sibling_folders_pair_by_base_name(tmp_path):
    for name, count in (("a1", 1), ("a10", 2)):
        picture(tmp_path / f"Images/{name}.png", BLANK)
        picture(tmp_path / f"Labels/{name}_mask.TIF", squares(*range(1, count + 1)))
        (tmp_path / "points").mkdir(exist_ok=True)
        (tmp_path / f"points/{name}.csv").write_text("x,y\n" + "1,2\n" * count)
    for data in (tmp_path, tmp_path / "Images"):
        found = [(e.labels.instances.max(), len(e.labels.points)) for e in read_examples([data])]
        assert found == [(1, 1), (2, 2)]


def test_a_label_file_counts_by_its_pixels_whatever_overlay_it_carries(tmp_path):
    picture(tmp_path / "images/a.png", BLANK)
    labels = annotated(tmp_path / "labels/a.tif", [box()])
    assert not read_examples([tmp_path])[0].labels.instances.any()
    assert read_example(BLANK, rois=labels).labels.instances.any()


def test_a_faulty_pair_of_arrays_is_named_by_its_place():
    with pytest.raises(InputError, match="label array of array 2 has shape"):
        read_examples([(BLANK, BLANK), (BLANK, BLANK.T)])


def test_a_missing_or_doubled_partner_is_refused(tmp_path):
    picture(tmp_path / "images/a.png", BLANK)
    write_roi_set(tmp_path / "rois/b.zip", [box()])
    with pytest.raises(InputError, match=r"a\.png has no file of the same name in .*rois"):
        read_examples([tmp_path])
    write_roi_set(tmp_path / "rois/a.zip", [box()])
    assert len(read_examples([tmp_path])) == 1
    (tmp_path / "rois/a.roi").write_bytes(encode_roi(box()))
    with pytest.raises(InputError, match="Keep one"):
        read_examples([tmp_path])


def test_a_public_set_keeps_every_object(public_data):
    import imageio.v3 as iio

    folder = public_data / "bbbc010-worms/test"
    examples = read_examples([folder])
    assert len(examples) == 27
    for example in examples:
        expected = np.unique(iio.imread(folder / "labels" / example.image.name), return_inverse=True)[1]
        assert np.array_equal(example.labels.instances[0, 0], expected)
