"""The `.overlay.tif` of a result. Users correct it in Fiji, so only an untouched one may be replaced."""

import math
import zlib
from collections.abc import Sequence
from pathlib import Path

from unet_fiji_bridge.annotations import marks
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.images import read_image, read_rois_in
from unet_fiji_bridge.imagej.stored import CHECKSUM
from unet_fiji_bridge.imagej.tiff_writing import write_tiff
from unet_fiji_bridge.results.saving import WAY_OUT, not_replaced
from unet_fiji_bridge.values.image import Image, is_large
from unet_fiji_bridge.values.roi import Roi

MOST_PLANE_PIXELS = 2**26
MOST_BYTES = 2**32
MOST_ROIS = 100_000


def suits_imagej(image: Image, roi_count: int = 0) -> bool:
    """Whether a result gets an overlay. ImageJ holds all the pixels in memory, and draws every ROI."""
    pixels = image.whole.pixels
    return not is_large(pixels.size) or (
        math.prod(image.grid[2:]) <= MOST_PLANE_PIXELS
        and pixels.nbytes <= MOST_BYTES
        and roi_count <= MOST_ROIS
    )


def write_overlay(file: Path, image: Image, rois: Sequence[Roi]) -> None:
    """The whole image with the ROIs, and the properties by which `refuse_losing_corrections` knows it."""
    properties = {marks.RESULT: str(len(rois)), CHECKSUM: _checksum(rois)}
    write_tiff(file, image.whole, rois, properties)


def refuse_losing_corrections(path: Path) -> None:
    """Stop if there is a file at `path`, unless it is a result whose ROIs nobody has changed."""
    if not path.is_file():
        return
    try:
        rois, _, properties = read_rois_in(path)
    except InputError as error:
        raise not_replaced(path, "exists and cannot be read") from error
    if marks.RESULT not in properties:
        raise not_replaced(path, "exists and is not a result of unet-fiji")
    if properties.get(CHECKSUM) != _checksum(rois) and not _are_unchanged(
        rois, properties[marks.RESULT], path
    ):
        raise InputError(f"The ROIs in {path} have been edited, and a new result would erase that. {WAY_OUT}")


def _checksum(rois: Sequence[Roi]) -> str:
    """A quick proof that nothing has changed. It may fail just because ImageJ has saved the file again."""
    checksum = 0
    for roi in rois:
        # ImageJ writes zeros for points that have no planes of their own.
        own_planes = roi.point_stack_positions is not None and bool(roi.point_stack_positions.any())
        facts = roi.name, roi.position, roi.slice, roi.frame, own_planes, roi.spline, *map(float, roi.box)
        text = " ".join(map(str, (roi.kind.name, *facts)))
        checksum = zlib.crc32(text.encode() + roi.vertices.astype("<f4").tobytes(), checksum)
    return f"{checksum:08x}"


def _are_unchanged(rois: Sequence[Roi], count: str, path: Path) -> bool:
    """By the pixels that each covers. A copy of one ROI does not make up for another that was deleted."""
    if {str(len(rois)), str(len({roi.properties.get(marks.RESULT) for roi in rois}))} != {count}:
        return False
    image = read_image(path, on_demand=True)
    return all(marks.is_unchanged_result(roi, image) for roi in rois)
