"""Fields with nothing in them. Normalisation stretches such a field, so the network must meet some."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unet_fiji_bridge.unet.tiling import Shape


def noise_fields(count: int, channels: int, shape: Shape, rng: np.random.Generator) -> Iterator[NDArray[Any]]:
    """What cameras record of nothing: four kinds of noise, with uneven light, banding or hot pixels."""
    size = (channels, *shape)
    y, x = np.meshgrid(*(np.linspace(-1, 1, length) for length in shape[-2:]), indexing="ij")
    for index in range(count):
        match index % 4:
            case 0:
                field = rng.standard_normal(size)
            case 1:
                field = rng.poisson(10 ** rng.uniform(-2.5, 0.5), size).astype(float)
            case 2:
                field = ndimage.gaussian_filter(rng.standard_normal(size), rng.uniform(0.5, 2), axes=(-2, -1))
            case _:
                field = rng.random(size) * (index % 16 != 3)
        spread = field.std()
        if rng.random() < 0.3:
            light = np.tensordot(rng.standard_normal(3), [x, y, x**2 + y**2], axes=1)
            field += light * (spread or 1) * 10 ** rng.uniform(-0.5, 1)
        if rng.random() < 0.2:
            field += rng.standard_normal((*size[:-1], 1)) * spread * rng.random()
        if rng.random() < 0.2:
            field += (rng.random(size) < 3e-4) * spread * 50
        yield field


def empty_crop(
    pixels: NDArray[Any], taken: NDArray[np.bool_], shape: Shape, rng: np.random.Generator
) -> NDArray[Any] | None:
    """A part of (C, [Z,] Y, X) `pixels` in which nothing is `taken`, if a few tries find one."""
    if np.any(np.less(taken.shape, shape)):
        return None
    for corner in rng.integers(np.subtract(taken.shape, shape), size=(8, len(shape)), endpoint=True):
        box = tuple(map(slice, corner, corner + shape))
        if not taken[box].any():
            return pixels[:, *box]
    return None
