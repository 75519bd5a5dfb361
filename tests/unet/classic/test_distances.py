import numpy as np
import pytest
from scipy import ndimage

from unet_fiji_bridge.unet.classic import distances
from unet_fiji_bridge.unet.classic.distances import two_nearest_distances


@pytest.mark.parametrize("shape", [(1, 50), (50, 1), (41, 57), (7, 20, 23), (3, 700)])
@pytest.mark.parametrize(("first_reach", "second_reach"), [(3, 3), (12, 5), (43, 31), (300, 300)])
def test_agrees_with_one_distance_transform_for_each_instance(monkeypatch, shape, first_reach, second_reach):
    monkeypatch.setattr(distances, "_BLOCK_PIXELS", 500)
    rng = np.random.default_rng(first_reach)
    ids = np.array([1, 2, 255, 256, 70_000, 2**31 - 1][: rng.integers(2, 7)], np.int32)
    instances = np.zeros(shape, np.int32)
    instances.flat[rng.choice(instances.size, 4 * len(ids), replace=False)] = np.repeat(ids, 4)
    instances = ndimage.grey_dilation(instances, size=2)

    each = [ndimage.distance_transform_edt(instances != id_) for id_ in np.unique(instances[instances > 0])]
    d1, d2 = np.sort(each, axis=0)[:2]
    found = two_nearest_distances(instances, first_reach_px=first_reach, second_reach_px=second_reach)
    np.testing.assert_allclose(found[0], np.where(d1 <= first_reach, d1, np.inf), rtol=1e-6)
    np.testing.assert_allclose(found[1], np.where(d2 <= second_reach, d2, np.inf), rtol=1e-6)


def test_two_parts_of_one_instance_are_not_neighbours():
    d1, d2 = two_nearest_distances(np.array([[4, 0, 4]], np.int32), first_reach_px=9, second_reach_px=9)
    assert d1.tolist() == [[0, 1, 0]]
    assert np.isinf(d2).all()
