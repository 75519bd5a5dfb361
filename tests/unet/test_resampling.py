import numpy as np
import PIL.Image
import pytest

from unet_fiji_bridge.unet.resampling import resample, resample_nearest

PIXELS = np.random.default_rng(0).random((60, 80), np.float32)


@pytest.mark.parametrize("shape", [(30, 40), (17, 33), (120, 160), (90, 50), (60, 80)])
def test_resampling_agrees_with_pillow_away_from_the_border(shape):
    expected = np.array(PIL.Image.fromarray(PIXELS).resize(shape[::-1], PIL.Image.Resampling.BILINEAR))
    np.testing.assert_allclose(resample(PIXELS, shape)[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1e-5)


@pytest.mark.parametrize("shape", [(17, 33), (130, 170)])
def test_a_box_holds_what_the_whole_holds_there(shape):
    box = (slice(5, 17), slice(0, 21))
    np.testing.assert_array_equal(resample(PIXELS, shape, box), resample(PIXELS, shape)[box])


def test_nearest_takes_the_pixel_under_each_centre():
    assert resample_nearest(np.arange(9), (3,)).tolist() == [1, 4, 7]
    assert resample_nearest(np.arange(2), (4,)).tolist() == [0, 0, 1, 1]
