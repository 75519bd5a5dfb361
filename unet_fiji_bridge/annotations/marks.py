"""The properties by which we know our own ROIs and files again. ImageJ keeps them when it saves."""

import zlib

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.imagej.fill import fill
from unet_fiji_bridge.imagej.stacks import plane_of
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Roi

RESULT = "unet-fiji"
"""On a found ROI: dimensions and fingerprint, as in `2D 89abcdef`. On the image: the number of objects."""
MASK = "unet-fiji-mask"
"""On the parts of an embedded mask. On an image ROI it may list the labels that 2, 3, ... stand for."""


def result_mark(
    name: str, dims: int, place: tuple[int, int, int, int], mask: NDArray[np.bool_]
) -> dict[str, str]:
    """For a ROI that covers the (Y, X) `mask`, whose first pixel is at (frame, z, y, x)."""
    return {RESULT: f"{dims}D {_fingerprint(name, place, mask)}"}


def is_from_3d_result(roi: Roi) -> bool:
    return roi.properties.get(RESULT, "").startswith("3D")


def is_unchanged_result(roi: Roi, image: Image) -> bool:
    """Whether we made this ROI, and nobody has renamed, moved or reshaped it since."""
    if RESULT not in roi.properties or (patch := fill(roi, image.grid[2:])) is None:
        return False
    (rows, columns), mask = patch
    frame, z = plane_of(roi, image)
    place = (frame or 0, z or 0, rows.start, columns.start)
    return roi.properties[RESULT].endswith(_fingerprint(roi.name or "", place, mask))


def _fingerprint(name: str, place: tuple[int, int, int, int], mask: NDArray[np.bool_]) -> str:
    """Of the covered pixels and not the record, which ImageJ may write anew in another form."""
    frame, z, top, left = place
    rows, columns = mask.nonzero()
    pixels = ((rows + top).astype("<i8") << 32) + (columns + left)
    return f"{zlib.crc32(pixels.tobytes(), zlib.crc32(f'{name} {frame} {z}'.encode())):08x}"
