"""How ImageJ numbers the planes of an image, and so where a ROI's position points."""

import numpy as np

from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Roi


def is_rgb(image: Image) -> bool:
    """Whether ImageJ holds the three channels in one plane."""
    return bool(image.display.get("rgb")) and image.pixels.dtype == np.uint8 and image.channels == 3


def is_hyperstack(image: Image) -> bool:
    return _channels(image) > 1 or min(image.grid[:2]) > 1


def plane_at(position: int, image: Image) -> tuple[int, int]:
    """Frame and slice, from 0, of a stack position, which counts from 1 with the channel fastest."""
    return divmod((position - 1) // _channels(image), image.grid[1])


def stack_position(frame: int, z: int, image: Image) -> int:
    """Of the first channel."""
    return (frame * image.grid[1] + z) * _channels(image) + 1


def plane_of(roi: Roi, image: Image) -> tuple[int | None, int | None]:
    """Frame and slice, from 0. None where the ROI shows on all of them."""
    if roi.position:
        return plane_at(roi.position, image)
    frames, slices = image.grid[:2]
    frame, z = roi.frame, roi.slice
    # In a plain stack ImageJ takes whichever of the two is set, whatever the stack's axis is called.
    if (slices == 1 < frames and frame <= 1 < z) or (frames == 1 < slices and z <= 1 < frame):
        frame, z = z, frame
    return frame - 1 if frame else None, z - 1 if z else None


def position_fields(frame: int, z: int, image: Image) -> dict[str, int]:
    """The fields of a `Roi` that show it on this plane, in every channel."""
    if image.grid[:2] == (1, 1):
        return {}
    if is_hyperstack(image):
        return {"slice": z + 1, "frame": frame + 1}
    return {"position": stack_position(frame, z, image)}


def _channels(image: Image) -> int:
    return 1 if is_rgb(image.whole) else image.whole.channels
