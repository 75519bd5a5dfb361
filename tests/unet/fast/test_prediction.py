from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import unet_fiji_bridge as bridge
from unet_fiji_bridge.annotations.sources import open_image
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.unet.fast.prediction import predictor
from unet_fiji_bridge.values.jobs import PredictionSettings

IMAGE, LABELS = nuclei(np.random.default_rng(100), (203, 251))


def ap(image, labels, model, **options):
    return bridge.evaluate((image, labels), model=model, **options).overall.segmentation[0.5].ap


@pytest.mark.parametrize("average", ["none", "mirror", "rotate"])
def test_touching_nuclei_of_an_unseen_image_are_found(nuclei_model, average):
    assert ap(IMAGE, LABELS, nuclei_model, average=average) > 0.9


def test_the_tile_size_does_not_change_the_result(nuclei_model):
    image = open_image(nuclei(np.random.default_rng(1), (500, 610), 300)[0])
    whole = predictor(
        [bridge.load_model(nuclei_model)], PredictionSettings("cpu", "float32", probabilities=True)
    )
    tiled = replace(whole, inference=replace(whole.inference, window_voxels=384**2))
    assert len(list(tiled.inference.tiles(image.pixels[0, :, 0], (500, 610)))) >= 6
    expected, result = whole(image), tiled(image)
    np.testing.assert_allclose(result.probabilities, expected.probabilities, atol=1e-4)
    assert len(result.objects) == len(expected.objects) > 150
    # Rounding may tip a pixel whose probability is a half.
    assert np.count_nonzero(result.labels != expected.labels) <= 2


RNG = np.random.default_rng(7)
EMPTY_FRAMES = {
    "black": np.zeros((200, 300), np.uint8),
    "saturated": np.full((200, 300), 65535, np.uint16),
    "NaN": np.full((64, 64), np.nan, np.float32),
    "read noise": RNG.normal(100, 5, (300, 300)).astype(np.uint16),
    "uniform noise": RNG.integers(0, 256, (300, 300), np.uint8),
    "few photons": RNG.poisson(0.05, (300, 300)).astype(np.uint8),
    "smoothed noise": ndimage.gaussian_filter(RNG.normal(0, 1, (300, 300)), 1),
    "uneven light": RNG.poisson(np.linspace(100, 130, 300) * np.ones((300, 1))).astype(np.uint16),
    "one pixel": np.ones((1, 1), np.uint8),
    "one row": RNG.normal(100, 5, (1, 200)),
}


@pytest.mark.parametrize("kind", EMPTY_FRAMES)
def test_an_empty_frame_has_no_objects(nuclei_model, kind):
    result = bridge.segment(EMPTY_FRAMES[kind], model=nuclei_model)
    assert result.labels.shape == EMPTY_FRAMES[kind].shape
    assert not result.objects


def test_one_nucleus_in_a_large_frame_is_found(nuclei_model):
    image, labels = nuclei(np.random.default_rng(3), (600, 600), 1)
    assert ap(image, labels, nuclei_model) == 1


def test_a_finer_image_is_rescaled_to_the_model_and_answered_on_its_own_grid(nuclei_model):
    model = replace(bridge.load_model(nuclei_model), voxel_size_um=(None, 0.6, 0.6))
    image, labels = (each.repeat(3, axis=0).repeat(3, axis=1) for each in (IMAGE, LABELS))
    assert ap(image, labels, model, pixel_size=0.2) > 0.9
    assert ap(image, labels, model) < 0.5


def test_an_absurd_pixel_size_is_refused(nuclei_model):
    model = replace(bridge.load_model(nuclei_model), voxel_size_um=(None, 0.6, 0.6))
    with pytest.raises(bridge.InputError, match=r"600 µm.*--pixel-size"):
        bridge.segment(IMAGE, model=model, pixel_size=600)


def test_a_2d_model_takes_each_slice_and_frame_alone(nuclei_model):
    stack = np.zeros((2, 2, *IMAGE.shape), IMAGE.dtype)
    stack[1, 0] = IMAGE
    result = bridge.segment(stack, model=nuclei_model, axes="TZYX")
    np.testing.assert_array_equal(result.labels[1, 0], bridge.segment(IMAGE, model=nuclei_model).labels)
    assert {(row["frame"], row["slice"]) for row in result.table} == {(2, 1)}


def test_min_size_is_in_the_image_pixels(nuclei_model):
    sizes = [row["area_px"] for row in bridge.segment(IMAGE, model=nuclei_model).table]
    kept = [row["area_px"] for row in bridge.segment(IMAGE, model=nuclei_model, min_size=300).table]
    assert kept == [size for size in sizes if size >= 300] != sizes


def test_an_intersection_keeps_only_what_every_model_finds(nuclei_model):
    model = bridge.load_model(nuclei_model)
    stricter = replace(
        model, arrays={**model.arrays, "head.bias": model.arrays["head.bias"] - 2 * (np.arange(24) < 4)}
    )

    def probabilities(models, **options):
        return bridge.segment(
            IMAGE, model=models, probabilities=True, precision="float32", **options
        ).probabilities

    lenient, strict, mean = probabilities(model), probabilities(stricter), probabilities([model, stricter])
    np.testing.assert_allclose(probabilities([model, stricter], combine="intersection"), strict, atol=1e-6)
    assert strict.sum() < mean.sum() < lenient.sum()


def test_models_of_other_classes_are_not_combined(nuclei_model):
    other = replace(bridge.load_model(nuclei_model), class_names=("worm",))
    with pytest.raises(bridge.InputError, match="differ in class names"):
        bridge.segment(IMAGE, model=[nuclei_model, other])
