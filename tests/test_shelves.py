import numpy as np
import pytest

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.shelves import FolderShelf

MAP = np.arange(35, dtype=">f4").reshape(5, 7)
ARRAYS = {
    "odd": np.ones(3, bool),
    "one": np.array(7),
    "turned": MAP.T,
    "map": MAP,
    "none": np.zeros((2, 0), int),
}


def test_arrays_come_back_whole_or_in_part(tmp_path):
    FolderShelf(tmp_path).put("a", ARRAYS)
    shelf = FolderShelf(tmp_path)
    assert ("a" in shelf, "b" in shelf) == (True, False)
    for key, array in ARRAYS.items():
        np.testing.assert_array_equal(shelf.get("a")[key], array, strict=True)
    np.testing.assert_array_equal(shelf.get("a", ["map"], np.s_[1:3, 5:])["map"], [[12, 13], [19, 20]])


def test_a_record_that_is_cut_short_is_refused(tmp_path):
    FolderShelf(tmp_path).put("a", ARRAYS)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="Delete its folder"):
        FolderShelf(tmp_path).get("a")
