"""One plane of an image as the method sees it: grey, at the model's pixel size, and from 0 to 1."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image as Picture

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.values.image import Image, VoxelSize

Plane = NDArray[np.float32]

_MOST_STRETCH = 2
_MOST_RESCALING = 20
_MOST_ENLARGED_PIXELS = 2**26
_PIXELS_SAMPLED = 2**16


def working_shape(image: Image, voxel_size_um: VoxelSize) -> tuple[int, ...]:
    """Of a plane at the model's pixel size, or the image's own if either size is unknown."""
    own_shape, own_um, wanted_um = image.grid[2:], image.voxel_size_um[1:], voxel_size_um[1:]
    factors = [own / wanted if own and wanted else 1 for own, wanted in zip(own_um, wanted_um, strict=True)]
    if np.allclose(factors, 1, atol=0.02):
        return own_shape
    shape = tuple(max(round(size * factor), 1) for size, factor in zip(own_shape, factors, strict=True))
    too_large = math.prod(shape) > max(_MOST_ENLARGED_PIXELS, 4 * math.prod(own_shape))
    if too_large or abs(np.log(factors)).max() > math.log(_MOST_RESCALING):
        raise InputError(
            f"{image.name} has pixels of {own_um[1]:g} µm, too far from the model's {wanted_um[1]:g} µm. "
            "Check the calibration, and give the true size with --pixel-size."
        )
    return shape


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
