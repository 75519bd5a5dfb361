"""From the image's grid to the model's.

Along each axis, model pixel i lies at image coordinate i / factor: the first pixel centres coincide.
That is a fraction of a pixel off centre, but it is what existing weights were trained on.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.unet.classic.settings import Preprocessing
from unet_fiji_bridge.unet.tiling import Box, last_axes
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.scaling import calibration_factors, check_growth

Scalar = TypeVar("Scalar", bound=np.generic)
_Coordinates = list[tuple[int, NDArray[np.float64]]]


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
            pixels = _interpolated(pixels, coordinates, axis)
        return pixels

    def nearest(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        for axis, coordinates in self._coordinates():
            values = _take(values, round_half_up(coordinates), axis)
        return values

    def linear_back(self, values: NDArray[np.float32], box: Box) -> NDArray[np.float32]:
        """From the model's grid to `box` of the image's."""
        values, axes = self._part_for(values, box)
        for axis, coordinates in axes:
            values = _interpolated(values, coordinates, axis)
        return values

    def nearest_back(self, values: NDArray[Scalar], box: Box) -> NDArray[Scalar]:
        values, axes = self._part_for(values, box)
        for axis, coordinates in axes:
            values = _take(values, round_half_up(coordinates), axis)
        return values

    def _part_for(self, values: NDArray[Scalar], box: Box) -> tuple[NDArray[Scalar], _Coordinates]:
        """The values around `box` of the image, and where in them its pixels lie."""
        parts, axes = [], []
        for axis, part in enumerate(box, -len(box)):
            along = (np.arange(part.start, part.stop) * float(self.factors[axis])).clip(
                0, self.shape[axis] - 1
            )
            parts.append(slice(int(along[0]), int(along[-1]) + 2))
            axes.append((axis, along - int(along[0])))
        return values[last_axes(parts)], axes

    def _coordinates(self) -> _Coordinates:
        axes = range(-1, -len(self.factors) - 1, -1)
        return [(a, np.arange(self.shape[a]) / self.factors[a]) for a in axes if self.factors[a] != 1]


def plan_rescalings(images: Sequence[Image], settings: Preprocessing) -> list[Rescaling]:
    """Find the factors, and refuse absurd ones before any pixel is read."""
    rescalings = [_plan(image, settings) for image in images]
    lacking = [image for image in images if None in image.voxel_size_um[-settings.dims :]]
    if lacking and settings.uncalibrated_um:
        who = (
            f"{lacking[0].name} and {len(lacking) - 1} more have" if lacking[1:] else f"{lacking[0].name} has"
        )
        missing = "pixel size" if None in lacking[0].voxel_size_um[-2:] else "z step"
        say(
            f"{who} no {missing}, so {settings.uncalibrated_um:g} µm is assumed, "
            "as the Freiburg plugin does. Give the true one with --pixel-size."
        )
    return rescalings


def plan_rescaling(image: Image, settings: Preprocessing) -> Rescaling:
    return plan_rescalings([image], settings)[0]


def _plan(image: Image, settings: Preprocessing) -> Rescaling:
    dims = settings.dims
    if dims == 3 and image.grid[1] == 1:
        raise InputError(f"{image.name} has one slice, but the model is 3D. Use a z-stack or a 2D model.")
    z, y, x = (size or settings.uncalibrated_um for size in image.voxel_size_um)
    factors = calibration_factors(replace(image, voxel_size_um=(z, y, x)), settings.voxel_size_um, dims)
    rescaling = Rescaling(image.grid[-dims:], factors[-dims:])
    check_growth(image, rescaling.shape)
    return rescaling


def round_half_up(values: ArrayLike) -> NDArray[np.intp]:
    """As Java rounds. numpy rounds halves to even, which would move some rows of labels."""
    return np.floor(np.add(values, 0.5)).astype(np.intp)


def _take(values: NDArray[Scalar], indices: NDArray[np.intp], axis: int) -> NDArray[Scalar]:
    """An index past the end is reflected about the last pixel."""
    last = values.shape[axis] - 1
    reflected: NDArray[np.intp] = np.maximum(last - np.abs(last - indices), 0)
    return values.take(reflected, axis)


def _interpolated(
    values: NDArray[np.float32], coordinates: NDArray[np.float64], axis: int
) -> NDArray[np.float32]:
    below = np.floor(coordinates).astype(np.intp)
    share = (coordinates - below).astype(np.float32).reshape(-1, *[1] * (-axis - 1))
    start = _take(values, below, axis)
    # In this form a constant stays exactly constant, so normalising finds no contrast in it.
    return start + share * (_take(values, below + 1, axis) - start)
