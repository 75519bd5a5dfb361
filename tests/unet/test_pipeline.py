import numpy as np
import pytest

from unet_fiji_bridge.unet.pipeline import halves
from unet_fiji_bridge.unet.tiling import Tiling


@pytest.mark.parametrize("tiling", [Tiling((16, 16), (96, 96)), Tiling((16, 16), (92, 92), (188, 188))])
def test_halving_keeps_the_pooling_grid_and_the_margins_and_covers_each_pixel_once(tiling):
    (whole,) = tiling.tiles((700, 1000), 10**9)
    tiles, covered = [whole], np.zeros((700, 1000), int)
    while tiles:
        tile = tiles.pop()
        if parts := halves(tile, tiling):
            tiles += parts
            continue
        covered[tile.kept] += 1
        for window, kept, first, margin in zip(*tile, whole.window, tiling.margin, strict=True):
            assert (window.start - first.start) % 16 == (window.stop - first.stop) % 16 == 0
            assert window.start == first.start or kept.start - window.start >= margin
            assert window.stop == first.stop or window.stop - kept.stop >= margin
            assert window.stop - window.start < 400
    assert (covered == 1).all()
