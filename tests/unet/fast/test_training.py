from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import unet_fiji_bridge as bridge
from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.objects import objects_of
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.values.labels import Example


class StopAfter(bridge.Reporter):
    def __init__(self, fraction):
        self.fraction = fraction

    @contextmanager
    def task(self, title):
        def progress(fraction, detail=""):
            if fraction >= self.fraction:
                raise KeyboardInterrupt

        yield progress


def small(seed):
    return nuclei(np.random.default_rng(seed), (96, 96), 10)


def same_weights(first, second):
    return all(np.array_equal(array, second.arrays[name]) for name, array in first.arrays.items())


def with_classes(seed, names=("cell", "dead")):
    """Every other nucleus is of the second class, which alone shows in a second channel."""
    image, labels = nuclei(np.random.default_rng(seed), (160, 160), 30)
    marker = np.random.default_rng(seed).poisson(20 + 100 * ((labels > 0) & (labels % 2 == 0)))
    example = read_example((np.stack([image, marker]), labels))
    classes = np.array([0, *(2 - value % 2 for value in range(1, labels.max() + 1))], np.int32)
    return Example(example.image, replace(example.labels, instance_classes=classes, class_names=names))


def as_points(example):
    result = Result(
        example.image, objects_of(example.labels), example.labels.class_names, example.labels.dims
    )
    return Example(example.image, Detections.at_centroids(result).to_labels())


def balls(seed):
    """Eight balls in a stack whose slices are two pixels apart."""
    rng = np.random.default_rng(seed)
    z, y, x = np.ogrid[:16, :64, :64]
    labels = np.zeros((16, 64, 64), np.int32)
    for value, corner in enumerate(np.ndindex(2, 2, 2), 1):
        centre = (np.array(corner) + 0.5) * (8, 32, 32) + rng.uniform(-1, 1, 3) * (0.5, 6, 6)
        labels[(2 * (z - centre[0])) ** 2 + (y - centre[1]) ** 2 + (x - centre[2]) ** 2 < 6**2] = value
    return rng.poisson(ndimage.gaussian_filter(20 + 80.0 * (labels > 0), (0.4, 1, 1))).astype(
        np.uint16
    ), labels


def test_the_same_seed_and_steps_repeat_a_run_exactly():
    first, again, other = (bridge.train(small(0), steps=4, seed=seed, device="cpu") for seed in (1, 1, 2))
    assert same_weights(first, again)
    assert not same_weights(first, other)


def test_a_stopped_training_resumes_into_the_model_of_an_unbroken_one(tmp_path):
    output = tmp_path / "model.h5"
    with bridge.reporting_to(StopAfter(0.5)), pytest.raises(KeyboardInterrupt):
        bridge.train(small(0), output, steps=8, seed=3, learning_rate=0.02, device="cpu")
    assert [path.name for path in tmp_path.iterdir()] == ["model.checkpoint.h5"]
    assert bridge.segment(small(0)[0], model=tmp_path / "model.checkpoint.h5").labels.shape == (96, 96)

    with pytest.raises(bridge.InputError, match="do not match"):
        bridge.train(with_classes(0), output, resume=True)
    resumed = bridge.train(small(0), output, resume=True, device="cpu")
    assert same_weights(resumed, bridge.train(small(0), steps=8, seed=3, learning_rate=0.02, device="cpu"))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.curves.png", "model.h5"]


@pytest.fixture(scope="module")
def two_class_model(nuclei_model):
    return bridge.train([with_classes(seed) for seed in range(3)], steps=80, from_=nuclei_model)


def test_two_classes_are_learnt_from_a_model_with_one_class_and_one_channel(two_class_model):
    scores = bridge.evaluate(with_classes(10), model=two_class_model).by_class
    assert scores["cell"].segmentation[0.5].f1 > 0.8
    assert scores["dead"].segmentation[0.5].f1 > 0.8


def test_fine_tuning_matches_classes_by_name(two_class_model, capsys):
    example = with_classes(0, names=("new", "cell"))
    tuned = bridge.train(example, steps=1, learning_rate=1e-12, from_=two_class_model)
    old_cell, new_cell = (
        m.arrays["head.weight"][-2:][m.class_names.index("cell")] for m in (two_class_model, tuned)
    )
    np.testing.assert_allclose(new_cell, old_cell, atol=1e-6)
    said = capsys.readouterr().out
    assert "new: they start afresh" in said
    assert "dead of model are not annotated here" in said


def test_points_of_two_classes_are_detected_to_within_a_pixel(two_class_model, tmp_path):
    model = bridge.train(
        [as_points(with_classes(seed)) for seed in range(3)], steps=150, from_=two_class_model
    )
    unseen = as_points(with_classes(10))
    assert bridge.evaluate(unseen, model=model, match_distance=3).overall.detection.f1 > 0.85

    found = bridge.detect(unseen.image, tmp_path, model=model)
    offsets = np.linalg.norm(found.points.positions_px[:, None] - unseen.labels.points.positions_px, axis=2)
    assert np.median(offsets.min(axis=1)) < 1
    assert sum(found.counts.values()) == len(found.table)
    reread = read_example(next(tmp_path.glob("*.overlay.tif"))).labels.points
    np.testing.assert_allclose(
        np.sort(reread.positions_px, axis=0), np.sort(found.points.positions_px, axis=0), atol=0.01
    )
    with pytest.raises(bridge.InputError, match="Use `detect`"):
        bridge.segment(unseen.image, model=model)


def test_a_stack_with_four_annotated_slices_is_filled_in():
    image, labels = balls(0)
    example = read_example((image, labels), pixel_size="1,0.5,0.5")
    skipped = np.broadcast_to(~np.isin(np.arange(16), (1, 4, 8, 11))[:, None, None], example.image.grid)
    sparse = replace(example.labels, instances=example.labels.instances * ~skipped, ignore=skipped)
    model = bridge.train(Example(example.image, sparse), steps=70)
    assert bridge.evaluate(balls(1), model=model).overall.segmentation[0.5].f1 > 0.85
    with pytest.raises(bridge.InputError, match="one slice"):
        bridge.segment(image[0], model=model)


def test_a_rare_class_of_small_objects_is_not_below_the_smallest_object():
    labels = np.kron(np.arange(1, 37).reshape(6, 6), np.pad(np.ones((16, 16), int), 4))
    labels[:3, :3] = 37
    example = read_example((labels, labels))
    classes = np.array([0, *[1] * 36, 2], np.int32)
    two = replace(example.labels, instance_classes=classes, class_names=("cell", "vesicle"))
    assert bridge.train(Example(example.image, two), steps=1).settings["thresholds"]["size_px"] <= 9


def test_no_part_of_a_region_is_dropped_for_being_small_or_doubtful():
    sheet = np.pad(np.ones((400, 1024), np.uint8), ((0, 624), (0, 0)))
    thresholds = bridge.train((sheet, sheet), steps=1).settings["thresholds"]
    assert thresholds["confidence"] <= 0.5
    # The network sees the sheet at a quarter of its size.
    assert thresholds["size_px"] < 0.02 * sheet.sum() / 4**2
