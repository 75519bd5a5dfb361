"""The shipped model, on made-up nuclei. It was trained on none like them."""

from pathlib import Path

import numpy as np
import pytest
from skimage.transform import rescale

import unet_fiji_bridge as bridge
from unet_fiji_bridge.commands.models import SHIPPED_MODELS
from unet_fiji_bridge.synthetic import nuclei

DATA = Path(__file__).parents[2] / "data"


def enlarged(factor):
    image, labels = nuclei(np.random.default_rng(0))
    image = rescale(image.astype(float), factor)
    return image + np.random.default_rng(1).normal(0, 10, image.shape), rescale(labels, factor, order=0)


def ap(example, **options):
    return bridge.evaluate(example, model="general", **options).overall.segmentation[0.5].ap


def test_it_is_under_10_mb():
    assert (SHIPPED_MODELS / "general.h5").stat().st_size < 10**7


@pytest.mark.parametrize("factor", [0.5, 1, 3, 7])
def test_it_finds_nuclei_from_10_to_140_px_across(factor):
    assert ap(enlarged(factor)) > 0.75


def test_it_finds_dark_nuclei_on_a_bright_ground():
    image, labels = enlarged(1)
    assert ap((2000 - image, labels)) > 0.7


def test_a_given_diameter_decides_what_is_looked_for():
    assert ap(enlarged(3), diameter=60) > 0.75
    assert ap(enlarged(1), diameter=200) < 0.1


def test_the_size_is_measured_where_a_sparse_series_has_its_objects():
    image, labels = enlarged(4)
    series = np.random.default_rng(2).normal(100, 10, (3, *image.shape))
    series[2] = image
    frames = [row["frame"] for row in bridge.segment(series, axes="TYX").table]
    assert set(frames) == {3}
    assert len(frames) == pytest.approx(labels.max(), rel=0.15)


@pytest.mark.parametrize("shape", [(1, 1), (1, 600), (700, 700)])
def test_noise_holds_no_objects_at_any_size(shape):
    assert not bridge.segment(np.random.default_rng(0).poisson(50, shape)).objects


def test_a_trained_model_knows_its_diameter(nuclei_model):
    scores = bridge.evaluate(enlarged(3), model=nuclei_model, diameter=54).overall
    assert scores.segmentation[0.5].ap > 0.75


@pytest.mark.parametrize("name", ["objects.h5", "classic.h5"])
def test_a_model_that_cannot_use_a_diameter_says_so(name):
    with pytest.raises(bridge.InputError, match="--diameter"):
        bridge.segment(np.zeros((64, 64)), model=DATA / "format-1" / name, diameter=20)
