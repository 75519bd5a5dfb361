import numpy as np
import pytest

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.scaling import scaled_shape


def blank(*shape):
    return Image(np.broadcast_to(np.uint8(0), (1, 1, *shape)))


def test_an_image_taken_in_blocks_may_grow_as_from_10x_to_40x():
    assert scaled_shape(blank(1, 20_000, 20_000), (4.1, 4.1), in_blocks=True) == (82_000, 82_000)
    assert scaled_shape(blank(100, 1024, 1024), (3, 2, 2), in_blocks=True) == (300, 2048, 2048)


@pytest.mark.parametrize(
    ("side_px", "factor", "in_blocks"), [(20_000, 6, True), (20_000, 3, False), (8000, 3, False)]
)
def test_more_growth_is_refused_and_so_is_less_in_memory(side_px, factor, in_blocks):
    with pytest.raises(InputError, match=f"would grow to {side_px * factor} x"):
        scaled_shape(blank(1, side_px, side_px), (factor, factor), in_blocks=in_blocks)
