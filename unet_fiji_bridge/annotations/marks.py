"""The properties by which we know our own ROIs and files again. ImageJ keeps them when it saves."""

import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.imagej.fill import Patch, fill_all
from unet_fiji_bridge.imagej.stacks import plane_of
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Roi, Vertices

RESULT = "unet-fiji"
"""On a found ROI: dimensions, frame, slice and fingerprint: `2D 0 4 89abcdef`. On the image: a count."""
MASK = "unet-fiji-mask"
"""On the parts of an embedded mask. On an image ROI it may list the labels that 2, 3, ... stand for."""
POINT_STEPS_PER_PX = 256
"""Found points lie on this grid. ImageJ would change the last bits of other fractions."""

_ANY_IMAGE_PX = (2**20, 2**20)


def result_mark(
    name: str, dims: int, place: tuple[int, int, int, int], mask: NDArray[np.bool_]
) -> dict[str, str]:
    """For a ROI that covers the (Y, X) `mask`, whose first pixel is at (frame, z, y, x)."""
    frame, z, top, left = place
    return _mark(dims, frame, z, _fingerprint(name, np.argwhere(mask) + np.array([top, left])))


def points_mark(name: str, dims: int, frame: int, z: int, vertices: Vertices) -> dict[str, str]:
    """For a multi-point ROI."""
    return _mark(dims, frame, z, _points_fingerprint(name, vertices))


def is_from_3d_result(roi: Roi) -> bool:
    return roi.properties.get(RESULT, "").startswith("3D")


def is_unchanged_result(roi: Roi, image: Image) -> bool:
    """Whether we made this ROI, and nobody has renamed, moved or reshaped it since."""
    return are_unchanged_results([roi], image)


def are_unchanged_results(rois: Sequence[Roi], image: Image | None = None) -> bool:
    """For all of `rois`. Those in the ROI Manager have no image, which leaves their planes unchecked."""
    if not all(RESULT in roi.properties for roi in rois):
        return False
    patches = fill_all(rois, image.grid[2:] if image else _ANY_IMAGE_PX)
    return all(_is_as_marked(roi, patch, image) for roi, patch in zip(rois, patches, strict=True))


def _is_as_marked(roi: Roi, patch: Patch | None, image: Image | None) -> bool:
    if roi.is_points:
        ending = _points_fingerprint(roi.name or "", roi.vertices)
    elif patch is not None:
        (rows, columns), mask = patch
        ending = _fingerprint(roi.name or "", np.argwhere(mask) + np.array([rows.start, columns.start]))
    else:
        return False
    if image:
        frame, z = plane_of(roi, image)
        ending = f" {frame or 0} {z or 0} {ending}"
    return roi.properties[RESULT].endswith(ending)


def _mark(dims: int, frame: int, z: int, fingerprint: str) -> dict[str, str]:
    return {RESULT: f"{dims}D {frame} {z} {fingerprint}"}


def _points_fingerprint(name: str, vertices: Vertices) -> str:
    return _fingerprint(name, np.rint(vertices * POINT_STEPS_PER_PX))


def _fingerprint(name: str, coordinates: NDArray[Any]) -> str:
    """Of what is covered and not the record, which ImageJ may write anew in another form."""
    return f"{zlib.crc32(coordinates.astype('<i8').tobytes(), zlib.crc32(name.encode(errors='replace'))):08x}"
