import numpy as np
import pytest

from unet_fiji_bridge.values.lazy import lazy_array

VALUES = np.arange(2 * 3 * 4 * 5).reshape(2, 3, 4, 5)


@pytest.mark.parametrize(
    "index",
    [
        np.s_[1],
        np.s_[-1, :, 2],
        np.s_[..., 1:3, 2:],
        np.s_[None, :, 1:],
        np.s_[:, ::2, ::-1, 1],
        np.s_[0, 2:2],
    ],
    ids=str,
)
def test_an_index_gives_what_numpy_gives(index):
    lazy = lazy_array(VALUES.__getitem__, VALUES.shape, VALUES.dtype)
    np.testing.assert_array_equal(lazy[index], VALUES[index], strict=True)
    order = (3, 0, 2, 1)
    np.testing.assert_array_equal(lazy.transpose(order)[1:][index], VALUES.transpose(order)[1:][index])


def test_only_the_box_that_is_asked_for_is_read():
    boxes = []
    field = lazy_array(lambda box: boxes.append(box) or VALUES[box], VALUES.shape, VALUES.dtype)[1, :]
    assert (field.shape, boxes) == ((3, 4, 5), [])
    assert isinstance(field[..., 1:3, 0:2], np.ndarray)
    assert boxes == [np.s_[1:2, 0:3, 1:3, 0:2]]
