"""From the image's grid to the model's.

Along each axis, model pixel i lies at image coordinate i / factor: the first pixel centres coincide.
That is a fraction of a pixel off centre, but it is what existing weights were trained on.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.unet.classic.settings import Preprocessing
from unet_fiji_bridge.values.image import Image

MAX_FACTOR = 20
MAX_ENLARGED_PIXELS = 2**28

Scalar = TypeVar("Scalar", bound=np.generic)


@dataclass(frozen=True)
class Rescaling:
    """Applies to the last two or three axes of an array."""

    image_shape: tuple[int, ...]
    factors: tuple[float, ...]
    """Image pixel size / model pixel size."""

    @property
    def shape(self) -> tuple[int, ...]:
        pairs = zip(self.image_shape, self.factors, strict=True)
        return tuple(max(1, int(round_half_up(length * factor))) for length, factor in pairs)

    @property
    def in_plane(self) -> "Rescaling":
        """The same in y and x, with z left alone."""
        return Rescaling(self.image_shape[-2:], self.factors[-2:])

    def linear(self, pixels: NDArray[np.float32], *, antialias: bool = False) -> NDArray[np.float32]:
        for axis, coordinates in self._coordinates():
            if antialias and self.factors[axis] < 1:
                sigma_px = (1 / self.factors[axis] - 1) / 2
                pixels = ndimage.gaussian_filter1d(pixels, sigma_px, axis, mode="mirror")
            below = np.floor(coordinates).astype(np.intp)
            share = (coordinates - below).astype(np.float32).reshape(-1, *[1] * (-axis - 1))
            start = _take(pixels, below, axis)
            # In this form a constant stays exactly constant, so normalising finds no contrast in it.
            pixels = start + share * (_take(pixels, below + 1, axis) - start)
        return pixels

    def nearest(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        for axis, coordinates in self._coordinates():
            values = _take(values, round_half_up(coordinates), axis)
        return values

    def _coordinates(self) -> list[tuple[int, NDArray[np.float64]]]:
        axes = range(-1, -len(self.factors) - 1, -1)
        return [(a, np.arange(self.shape[a]) / self.factors[a]) for a in axes if self.factors[a] != 1]


def plan_rescaling(image: Image, settings: Preprocessing) -> Rescaling:
    """Find the factors, and refuse absurd ones before any pixel is read."""
    dims = settings.dims
    if dims == 3 and image.grid[1] == 1:
        raise InputError(f"{image.name} has one slice, but the model is 3D. Use a z-stack or a 2D model.")

    known_um = image.voxel_size_um[-dims:]
    if None in known_um and settings.uncalibrated_um is not None:
        missing = "z step" if None not in known_um[-2:] else "pixel size"
        say(
            f"{image.name} has no {missing}, so {settings.uncalibrated_um:g} µm is assumed, "
            "as the Freiburg plugin does. Give the true one with --pixel-size."
        )
    sizes_um = [
        known or settings.uncalibrated_um or model
        for known, model in zip(known_um, settings.element_size_um, strict=True)
    ]
    factors = tuple(size / model for size, model in zip(sizes_um, settings.element_size_um, strict=True))
    rescaling = Rescaling(image.grid[-dims:], factors)

    if not all(1 / MAX_FACTOR <= factor <= MAX_FACTOR for factor in factors):
        trouble = f"rescaling by {_listed(factors)} is beyond the limit of {MAX_FACTOR} times"
    elif math.prod(rescaling.shape) > max(MAX_ENLARGED_PIXELS, math.prod(rescaling.image_shape)):
        trouble = f"it would grow to {_listed(rescaling.shape)} pixels"
    else:
        return rescaling
    raise InputError(
        f"{image.name} has pixels of {_listed(sizes_um)} µm and the model "
        f"{_listed(settings.element_size_um)} µm: {trouble}. "
        "Check the calibration, and give the true size with --pixel-size."
    )


def round_half_up(values: ArrayLike) -> NDArray[np.intp]:
    """As Java rounds. numpy rounds halves to even, which would move some rows of labels."""
    return np.floor(np.add(values, 0.5)).astype(np.intp)


def _take(values: NDArray[Scalar], indices: NDArray[np.intp], axis: int) -> NDArray[Scalar]:
    """An index past the end is reflected about the last pixel."""
    last = values.shape[axis] - 1
    reflected: NDArray[np.intp] = np.maximum(last - np.abs(last - indices), 0)
    return values.take(reflected, axis)


def _listed(numbers: Iterable[float]) -> str:
    return " x ".join(f"{number:g}" for number in numbers)
