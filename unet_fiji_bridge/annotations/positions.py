"""The planes that a ROI annotates."""

from itertools import product

from unet_fiji_bridge.annotations.names import plane_in_name
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.stacks import plane_at, plane_of
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Roi


def planes_of(roi: Roi, image: Image) -> list[tuple[int, int]]:
    """Frame and slice, from 0, of every plane on which ImageJ shows the ROI."""
    frames, slices = image.grid[:2]
    frame, z = plane_of(roi, image)
    if frame is None and z is None and frames * slices > 1 and (position := plane_in_name(roi.name)):
        frame, z = plane_at(position, image)
    if (frame or 0) >= frames or (z or 0) >= slices:
        raise InputError(
            f"its position is beyond the image's {slices} slices and {frames} frames. "
            "Check that the ROIs belong to this image, or correct it with Properties in the ROI Manager."
        )
    return list(product(range(frames) if frame is None else [frame], range(slices) if z is None else [z]))


def one_plane(roi: Roi, image: Image) -> tuple[int, int]:
    planes = planes_of(roi, image)
    if len(planes) > 1:
        raise InputError(
            "it has no position, so it is not known which slice or frame it was drawn on. Set its position "
            "with Properties in the ROI Manager, or draw it with 'Set stack positions' on in Overlay Options."
        )
    return planes[0]
