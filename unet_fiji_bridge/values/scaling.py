"""How much an image must be rescaled for a model."""

import math
from collections.abc import Sequence

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.values.boxes import Shape
from unet_fiji_bridge.values.image import Image, VoxelSize

MAX_FACTOR = 20
MAX_ENLARGED_PIXELS = 2**28
MAX_GROWTH = 4
"""Of the number of pixels in a field, where that comes to more than `MAX_ENLARGED_PIXELS`."""
MAX_GROWTH_PER_AXIS_IN_BLOCKS = 5
"""Blocks need no more memory for it. This allows a scan at 10x for a model trained at 40x."""


def common_voxel_size(images: Sequence[Image]) -> VoxelSize:
    """On each axis, the median of the sizes that are known."""
    known = [sorted(filter(None, axis)) for axis in zip(*(i.voxel_size_um for i in images), strict=True)]
    z, y, x = (sizes[len(sizes) // 2] if sizes else None for sizes in known)
    return z, y, x


def calibration_factors(image: Image, voxel_size_um: VoxelSize, dims: int) -> tuple[float, ...]:
    """Model pixels per image pixel in z, y and x. 1 where the image or the model does not know the size."""
    z_um, y_um, x_um = voxel_size_um
    pairs = list(zip(image.voxel_size_um, (z_um if dims == 3 else None, y_um, x_um), strict=True))
    factors = tuple(own / wanted if own and wanted else 1 for own, wanted in pairs)
    for (own, wanted), factor in zip(pairs, factors, strict=True):
        if not 1 / MAX_FACTOR <= factor <= MAX_FACTOR:
            raise InputError(
                f"{image.name} has pixels of {own:g} µm and the model {wanted:g} µm, which is more than "
                f"{MAX_FACTOR} times apart. Check the calibration, and give the true size with --pixel-size."
            )
    return factors


def scaled_shape(image: Image, factors: tuple[float, ...], *, in_blocks: bool = False) -> Shape:
    """Of one field. It is refused here, before any memory is taken, if it would grow absurdly."""
    own = image.grid[-len(factors) :]
    shape = tuple(max(round(n * worthwhile(f)), 1) for n, f in zip(own, factors, strict=True))
    check_growth(image, shape, MAX_GROWTH_PER_AXIS_IN_BLOCKS ** len(shape) if in_blocks else MAX_GROWTH)
    return shape


def worthwhile(factor: float) -> float:
    """Resampling blurs, which is not worth it for a change that the network has been trained to ignore."""
    return 1.0 if abs(factor - 1) < 0.02 else factor


def check_growth(image: Image, shape: Shape, max_growth: int = MAX_GROWTH) -> None:
    if math.prod(shape) > max(MAX_ENLARGED_PIXELS, max_growth * math.prod(image.grid[-len(shape) :])):
        raise InputError(
            f"{image.name} would grow to {' x '.join(map(str, shape[::-1]))} pixels at the model's scale. "
            "Check the calibration and any --diameter, and give the true size with --pixel-size. "
            "If they are right, cut the image into parts, or train a model on images like it."
        )
