"""One found object, kept as a small mask so that memory follows the objects and not the image."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class FoundObject(NamedTuple):
    frame: int
    """From 0."""
    corner_px: tuple[int, int, int]
    """(z, y, x) of the mask's first voxel on the input's grid."""
    mask: NDArray[np.bool_]
    """(Z, Y, X), cropped to the object. Z is 1 for a 2D object."""
    class_index: int = 1
    """From 1."""
    confidence: float = 1.0

    @property
    def box(self) -> tuple[slice, ...]:
        """Where the mask lies in a (Z, Y, X) array."""
        return tuple(slice(at, at + size) for at, size in zip(self.corner_px, self.mask.shape, strict=True))
