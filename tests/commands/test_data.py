import numpy as np
import pytest

from unet_fiji_bridge import InputError
from unet_fiji_bridge.commands.data import read_data

ONE, TWO = np.array([[0, 1, 0, 0]], np.uint8), np.array([[0, 1, 2, 0]], np.uint8)


@pytest.mark.parametrize(
    "data", [[(ONE, ONE), (TWO, TWO)], ((ONE, ONE), (TWO, TWO)), ([ONE, TWO], [ONE, TWO])]
)
def test_several_arrays_may_come_as_pairs_or_as_two_lists(data):
    assert [example.labels.instances.max() for example in read_data(data, {})] == [1, 2]


def test_two_lists_of_unequal_length_are_refused():
    with pytest.raises(InputError, match="2 images but 1 label"):
        read_data(([ONE, TWO], [ONE]), {})
