"""The five feature sets of each patch."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unet_fiji_bridge.multicellseg.patches import Grid
from unet_fiji_bridge.multicellseg.planes import Plane

GREY_BINS, TEXTURE_BINS = 10, 12
FEATURE_COUNTS = {
    "statistics": 4,
    "grey": GREY_BINS,
    "gradient": TEXTURE_BINS,
    "smoothness": TEXTURE_BINS,
    "surroundings": 6 + GREY_BINS,
}

_SURROUNDINGS_PATCHES = 3
_FAINTEST, _STRONGEST = 1e-3, 0.25
"""Of a gradient or a deviation, in a plane that runs from 0 to 1."""


class Features(NamedTuple):
    grid: Grid
    sets: dict[str, NDArray[np.float32]]
    """(rows, columns, features) for each name in `FEATURE_COUNTS`."""
    gradient: Plane


def features_of(grey: Plane, patch_size_px: int) -> Features:
    grid, smooth = Grid(grey.shape, patch_size_px), ndimage.uniform_filter(grey, 3)
    gradient = _gradient_magnitude(smooth)
    edges, roughness = _logarithmic(gradient), _logarithmic(abs(grey - smooth))
    grey_histograms = grid.histograms(grey, GREY_BINS)
    moments = [np.dstack([grid.means(values), grid.means(values**2)]) for values in (grey, edges, roughness)]
    own, whole = moments[0], np.broadcast_to(moments[0].mean(axis=(0, 1)), moments[0].shape)
    sets = {
        "statistics": np.dstack([_mean_and_deviation(own), _mean_and_deviation(whole)]),
        "grey": grey_histograms,
        "gradient": grid.histograms(edges, TEXTURE_BINS),
        "smoothness": grid.histograms(roughness, TEXTURE_BINS),
        "surroundings": np.dstack(
            [*(_mean_and_deviation(_around(each)) for each in moments), _around(grey_histograms)]
        ),
    }
    return Features(grid, sets, gradient)


def _gradient_magnitude(plane: Plane) -> Plane:
    padded = np.pad(plane, 1, mode="edge")
    down, right = padded[2:, 1:-1] - padded[:-2, 1:-1], padded[1:-1, 2:] - padded[1:-1, :-2]
    magnitude: Plane = np.sqrt(down**2 + right**2) / 2
    return magnitude


def _logarithmic(strength: Plane) -> Plane:
    """From 0 to about 1. On a linear scale, faint cells would share a bin with the bare dish."""
    position = np.log(strength / _FAINTEST + 1) / math.log(_STRONGEST / _FAINTEST)
    return np.asarray(position, np.float32)


def _mean_and_deviation(moments: NDArray[np.float32]) -> NDArray[np.float32]:
    mean, mean_square = moments[..., 0], moments[..., 1]
    return np.dstack([mean, _logarithmic(np.sqrt((mean_square - mean**2).clip(0)))])


def _around(values: NDArray[np.float32]) -> NDArray[np.float32]:
    means: NDArray[np.float32] = ndimage.uniform_filter(values, _SURROUNDINGS_PATCHES, axes=(0, 1))
    return means
