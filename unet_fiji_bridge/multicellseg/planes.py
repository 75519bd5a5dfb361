"""One plane of an image as the method sees it: grey, at the model's pixel size, and from 0 to 1."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Picture

from unet_fiji_bridge.values.image import Image, VoxelSize
from unet_fiji_bridge.values.scaling import calibration_factors, scaled_shape

Plane = NDArray[np.float32]

_MOST_STRETCH = 2
_PIXELS_SAMPLED = 2**16


def working_shape(image: Image, voxel_size_um: VoxelSize) -> tuple[int, ...]:
    """Of a plane at the model's pixel size, or the image's own if either size is unknown."""
    return scaled_shape(image, calibration_factors(image, voxel_size_um, dims=2)[1:])


def grey_plane(image: Image, frame: int, z: int, shape: tuple[int, ...]) -> Plane:
    """The mean of the channels. Pixels that are not finite become as flat as an empty dish."""
    grey = image.pixels[frame, :, z].mean(axis=0, dtype=np.float32)
    if not (finite := np.isfinite(grey)).all():
        grey[~finite] = np.median(grey[finite]) if finite.any() else 0
    return normalized(resized(grey, shape))


def normalized(grey: Plane) -> Plane:
    """Independent of gain and bit depth. Stretched without limit, an empty frame's noise would be cells."""
    step = max(math.isqrt(grey.size // _PIXELS_SAMPLED), 1)
    low, high = np.percentile(grey[::step, ::step], (0.1, 99.9)).tolist()
    span = max(high - low, abs(high) / _MOST_STRETCH) or 1
    scaled: Plane = (grey - (low + high) / 2) / span + 0.5
    return scaled.clip(0, 1)


def resized(values: NDArray[Any], shape: tuple[int, ...]) -> Plane:
    """Linear, and averaging where it shrinks. Pillow is several times as fast at this as scipy."""
    picture = Picture.fromarray(np.ascontiguousarray(values, np.float32))
    return np.asarray(picture.resize((shape[1], shape[0]), Picture.Resampling.BILINEAR))
