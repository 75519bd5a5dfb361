import csv
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import zarr
from scipy import ndimage

from tests.drawn import annotated, box, saved_again, squares
from unet_fiji_bridge.annotations.marks import is_unchanged_result
from unet_fiji_bridge.annotations.sources import open_image, read_example, read_examples
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.images import read_rois_in
from unet_fiji_bridge.imagej.roi_files import read_roi_file
from unet_fiji_bridge.results.label_file import refuse_losing_labels, write_label_image
from unet_fiji_bridge.results.objects import objects_of
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.values.labelling import Labelling
from unet_fiji_bridge.values.objects import FoundObject
from unet_fiji_bridge.values.runs import Runs

CLASSES = ("cell", "débris-2")
SQUARE = FoundObject(0, (0, 2, 3), np.ones((1, 2, 4), bool), confidence=0.75)


def random_result(seed, axes, planes, dims, **options):
    """Ragged objects that touch, have holes and several parts, and reach the edges."""
    random = np.random.default_rng(seed)
    image = open_image(random.integers(4000, size=(*planes, 20, 30), dtype=np.uint16), axes=axes, **options)
    values = ndimage.median_filter(random.integers(6, size=image.grid), (1, 1, 2, 2))
    objects = []
    for frame, z, value in np.ndindex(image.grid[0], image.grid[1] if dims == 2 else 1, 5):
        mask = (values[frame, z : z + 1] if dims == 2 else values[frame]) == value + 1
        objects += [FoundObject(frame, (z, 0, 0), mask, 1 + value % 2)] * bool(mask.any())
    return Result(image, objects, CLASSES, dims)


LAYOUTS = [
    ("YX", (), 2),
    ("CYX", (2,), 2),
    ("TYX", (3,), 2),
    ("ZYX", (3,), 2),
    ("ZYX", (3,), 3),
    ("TZCYX", (2, 3, 2), 2),
    ("TZCYX", (2, 3, 2), 3),
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_labels_survive_imagej_opening_and_saving_the_overlay(ij, tmp_path, layout):
    for seed in range(5):
        result = random_result(seed, *layout)
        overlay = saved_again(ij, result.save(tmp_path, "a")[1])
        example, expected = read_example(overlay), result.to_labels()
        assert np.array_equal(example.labels.instances, expected.instances)
        assert np.array_equal(example.labels.instance_classes, expected.instance_classes)
        assert (example.labels.class_names, example.labels.dims) == (CLASSES, result.dims)
        assert not example.labels.ignore.any()
        assert all(is_unchanged_result(roi, example.image) for roi in read_rois_in(overlay).overlay)


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if layout[2] == 2], ids=str)
def test_the_table_is_what_imagej_measures(ij, tmp_path, layout):
    result = random_result(0, *layout, pixel_size="1,0.25,0.5")
    _, overlay, table = result.save(tmp_path, "a")
    image, what = ij.IJ.openImage(str(overlay)), ij.measure.Measurements
    rows = list(csv.DictReader(table.read_text(encoding="utf-8").splitlines()))
    for row, roi in zip(rows, image.getOverlay().toArray(), strict=True):
        assert roi.getName() == f"{row['class']}#{row['id']}"
        if roi.hasHyperStackPosition():
            image.setPosition(image.getNChannels(), roi.getZPosition(), roi.getTPosition())
        else:
            image.setSlice(roi.getPosition() or image.getStackSize())
        image.setRoi(roi)
        measured = ij.measure.ResultsTable()
        ij.plugin.filter.Analyzer(
            image, what.AREA | what.MEAN | what.CENTROID | what.RECT, measured
        ).measure()
        columns = {"Area": "area_um2", "X": "centroid_x_um", "Y": "centroid_y_um", "BX": "box_x_um"}
        columns |= {"BY": "box_y_um", "Width": "box_width_um", "Height": "box_height_um"}
        for theirs, ours in (columns | {"Mean": f"mean_ch{image.getNChannels()}"}).items():
            assert float(row[ours]) == pytest.approx(measured.getValue(theirs, 0))
        assert (int(row["slice"]), int(row["frame"])) == (image.getZ(), image.getT())


def test_a_3d_row_by_hand():
    pixels = np.arange(4, dtype=np.float32).reshape(4, 1, 1) + np.zeros((4, 20, 30), np.float32)
    pixels[1:3, 2, 3] = np.nan
    found = SQUARE._replace(corner_px=(1, 2, 3), mask=np.ones((2, 2, 4), bool))
    (row,) = Result(open_image(pixels, axes="ZYX", pixel_size="3,0.5,0.5"), [found], CLASSES, 3).table
    expected = {"volume_px": 16, "volume_um3": 12, "centroid_z_px": 2, "centroid_z_um": 6, "box_depth_px": 2}
    assert row.items() >= (expected | {"mean_ch1": 1.5, "confidence": 0.75}).items()


def test_an_uncalibrated_table_has_no_micrometres():
    (row,) = Result(open_image(squares()), [SQUARE], CLASSES, 2).table
    assert (row["area_px"], row["centroid_x_px"]) == (8, 5)
    assert not [column for column in row if "_um" in column]


@pytest.mark.parametrize(
    ("shape", "axes", "expected"),
    [
        ((20, 30), None, (20, 30)),
        ((20, 30, 3), None, (20, 30)),
        ((1, 20, 30), None, (1, 20, 30)),
        ((4, 2, 20, 30), "TCYX", (4, 20, 30)),
        ((30, 20, 5), "XYZ", (30, 20, 5)),
    ],
)
def test_labels_have_the_inputs_shape_without_channels(shape, axes, expected):
    labels = Result(open_image(np.zeros(shape, np.uint8), axes=axes), [SQUARE], CLASSES, 2).labels
    assert (labels.shape, labels.dtype, labels.sum()) == (expected, np.int32, 8)


def test_gaps_and_single_pixels_become_objects():
    labels = read_example((squares(), [box(width=1, height=1), box(x=9), box(x=9)])).labels
    assert [(found.corner_px, found.mask.shape) for found in objects_of(labels)] == [
        ((0, 2, 2), (1, 1, 1)),
        ((0, 2, 9), (1, 3, 4)),
    ]


def test_a_folder_of_results_is_training_data_even_if_one_is_empty(ij, tmp_path):
    image = open_image(squares())
    Result(image, [SQUARE], CLASSES, 2, np.zeros((1, 2, 1, 20, 30), np.float32)).save(
        tmp_path, "a", roi_set=True
    )
    _, overlay, table = Result(image, [], CLASSES, 2).save(tmp_path, "b")
    saved_again(ij, overlay).replace(overlay)
    found = [(e.labels.instances.max(), e.labels.ignore.any()) for e in read_examples([tmp_path])]
    assert found == [(1, False), (0, False)]
    assert table.read_text().startswith("id,class,")


def test_a_3d_result_of_thin_objects_is_still_3d_and_dense(tmp_path):
    result = Result(open_image(np.zeros((3, 20, 30)), axes="ZYX"), [SQUARE], CLASSES, 3)
    labels = read_example(result.save(tmp_path, "a")[1]).labels
    assert (labels.dims, labels.ignore.any()) == (3, False)


def test_the_overlay_has_all_channels_but_not_the_inputs_annotations(tmp_path):
    image = open_image(annotated(tmp_path / "in.tif", [box("mine")], "CYX", (2,), selection=box()), channel=2)
    overlay = Result(image, [SQUARE], CLASSES, 2).save(tmp_path, "a")[1]
    stored = read_rois_in(overlay)
    assert ([roi.name for roi in stored.overlay], stored.selection) == (["cell#1"], [])
    assert open_image(overlay).channels == 2


def test_a_changed_roi_is_no_longer_ours():
    image = open_image(np.zeros((3, 20, 30)), axes="ZYX")
    (roi,) = Result(image, [SQUARE], CLASSES, 2).rois
    assert is_unchanged_result(replace(roi, stroke_color=0), image)
    for change in ({"name": "cell#2"}, {"vertices": roi.vertices + 1}, {"position": 2}, {"properties": {}}):
        assert not is_unchanged_result(replace(roi, **change), image)


def test_classes_have_their_own_colours():
    result = random_result(0, "YX", (), 2)
    colours = {(roi.name.partition("#")[0], roi.stroke_color) for roi in result.rois}
    assert len(colours) == len({colour for _, colour in colours}) == 2


def test_saving_again_replaces_every_file(tmp_path):
    image, probabilities = (
        open_image(squares()),
        np.random.default_rng(0).random((1, 2, 1, 20, 30), np.float32),
    )
    Result(image, [SQUARE, SQUARE._replace(corner_px=(0, 9, 9))], CLASSES, 2).save(
        tmp_path, "a", roi_set=True
    )
    paths = Result(image, [SQUARE], CLASSES, 2, probabilities).save(tmp_path, "a", roi_set=True)
    endings = ["labels.tif", "overlay.tif", "csv", "probabilities.tif", "rois.zip"]
    assert paths == [tmp_path / f"a.{ending}" for ending in endings]
    assert {*tmp_path.iterdir()} == {*paths, tmp_path / ".a.receipt"}
    assert (
        len(read_roi_file(tmp_path / "a.rois.zip")) == tifffile.imread(tmp_path / "a.labels.tif").max() == 1
    )
    assert np.array_equal(tifffile.imread(tmp_path / "a.probabilities.tif"), probabilities[0, :, 0])


def test_if_one_file_cannot_be_written_none_is(tmp_path):
    result = Result(open_image(squares()), [SQUARE], CLASSES, 2, probabilities=np.zeros(3))
    with pytest.raises(ValueError, match="axes"):
        result.save(tmp_path, "a")
    (tmp_path / "a.labels.tif").mkdir()
    with pytest.raises(InputError, match="Cannot write"):
        replace(result, probabilities=None).save(tmp_path, "a")
    assert [path.name for path in tmp_path.iterdir()] == ["a.labels.tif"]


def test_the_input_is_never_overwritten(tmp_path):
    with pytest.raises(InputError, match="is an input"):
        Result(open_image(annotated(tmp_path / "a.overlay.tif")), [], CLASSES, 2).save(tmp_path, "a")


def test_a_class_name_is_never_a_formula(tmp_path):
    table = Result(open_image(squares()), [SQUARE], ('=SUM(1,"2")',), 2).save(tmp_path, "a")[2]
    assert next(csv.DictReader(table.read_text().splitlines()))["class"] == '\'=SUM(1,"2")'


@pytest.mark.parametrize("kind", ["imagej", "bigtiff", "zarr"])
def test_more_than_65535_objects_keep_their_numbers(tmp_path, kind):
    expected = np.arange(1, 70_001, dtype=np.int32).reshape(1, 1, 250, 280)
    objects = Labelling(expected.shape, Runs.of(expected), np.ones(70_000, np.int32), np.ones(70_000))
    image, path = open_image(expected[0, 0]), tmp_path / f"a.labels.{'zarr' if kind == 'zarr' else 'tif'}"
    write_label_image(path, objects, image, for_imagej=kind == "imagej")
    labels = zarr.open(path)["0"][...] if kind == "zarr" else tifffile.imread(path)
    assert np.array_equal(labels, expected[0, 0])
    refuse_losing_labels(path)
    last = Result(image, objects, CLASSES, 2).table[-1]
    assert last["id"] == last["mean_ch1"] == 70_000
