import numpy as np
import pytest

from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.unet.fast.normalization import normalization_of

IMAGE = nuclei(np.random.default_rng(0))[0][None]


def normalized(pixels):
    return normalization_of(pixels)(pixels).numpy()


@pytest.mark.parametrize(("gain", "offset"), [(16, 0), (1e-6, 0), (1, -30000), (1e30, 0), (1, 1e12)])
def test_gain_and_offset_do_not_matter(gain, offset):
    np.testing.assert_allclose(normalized(IMAGE.astype(float) * gain + offset), normalized(IMAGE), atol=1e-5)


def test_noise_is_not_stretched_to_the_contrast_of_objects():
    noise = np.random.default_rng(0).normal(500, 7, (1, 300, 300))
    assert normalized(noise).std() == pytest.approx(1 / 12, rel=0.02)
    assert normalized(IMAGE).max() > 0.8


@pytest.mark.parametrize("value", [0, 255, np.nan])
@pytest.mark.parametrize("shape", [(1, 9, 9), (1, 1, 1), (2, 5, 1)])
def test_a_constant_field_is_background(value, shape):
    assert not normalized(np.full(shape, value)).any()


def test_nan_and_infinity_spoil_no_other_pixel():
    spoilt = IMAGE.astype(np.float32)
    spoilt[0, 0, :3] = np.nan, np.inf, -np.inf
    assert np.isfinite(normalized(spoilt)).all()
    np.testing.assert_allclose(normalized(spoilt)[:, 1:], normalized(IMAGE)[:, 1:], atol=0.01)
