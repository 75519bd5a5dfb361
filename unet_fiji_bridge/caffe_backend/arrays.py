"""Reading the arrays that the plugin hands over."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.hdf5 import open_hdf5


class Arrays(NamedTuple):
    values: list[NDArray[np.float32]]
    """Each is (N, C, [Z,] Y, X)."""
    element_size_um: tuple[float, ...]
    """Empty if the file does not say."""


def read_arrays(path: Path, names: Sequence[str]) -> Arrays:
    with open_hdf5(path) as file:
        for name in names:
            entry = file.get(name)
            if not isinstance(entry, h5py.Dataset) or entry.ndim not in (4, 5) or not entry.size:
                raise InputError(f"{path} has no array {name!r} with 4 or 5 axes. Start the job again.")
        values = [file[name].astype(np.float32)[()] for name in names]
        element_size_um = tuple(np.ravel(file[names[0]].attrs.get("element_size_um", ())).tolist())
    if not all(np.isfinite(each).all() for each in values):
        raise InputError(
            f"{path} has NaN or infinite values. The plugin makes those of a frame without contrast, "
            "and of a sigma of 0. Leave out such frames, or change the sigma."
        )
    return Arrays(values, element_size_um)
