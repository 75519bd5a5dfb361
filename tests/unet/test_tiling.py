import math

import numpy as np
import pytest

from unet_fiji_bridge.unet.tiling import Tiling, blocks, read_window


@pytest.mark.parametrize("seed", range(20))
def test_tiles_cover_the_field_once_and_see_their_margin(seed):
    rng = np.random.default_rng(seed)
    dims = 2 + seed % 2
    shape, step = tuple(rng.integers(1, 120, dims).tolist()), tuple((2 ** rng.integers(0, 4, dims)).tolist())
    covered = np.zeros(shape, int)
    for tile in Tiling(step, (8,) * dims).tiles(shape, 40**dims):
        covered[tile.kept] += 1
        assert math.prod(part.stop - part.start for part in tile.window) <= 40**dims
        for window, kept, length, grid in zip(tile.window, tile.kept, shape, step, strict=True):
            assert window.start % grid == window.stop % grid == 0
            assert window.start <= max(kept.start - 8, 0)
            assert window.stop >= min(kept.stop + 8, length)
    assert (covered == 1).all()


def test_a_field_that_fits_is_one_block():
    assert blocks((30, 40), 1200) == [(slice(0, 30), slice(0, 40))]


def test_a_window_past_the_edge_is_mirrored():
    row = np.array([[1, 2, 3]])
    assert read_window(lambda box: row[:, *box], (3,), (slice(-1, 5),)).tolist() == [[1, 1, 2, 3, 3, 2]]
