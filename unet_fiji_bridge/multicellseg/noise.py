"""Where a plane holds nothing but strong noise, which the SVMs would take for the texture of cells."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unet_fiji_bridge.multicellseg.patches import Grid
from unet_fiji_bridge.multicellseg.planes import Plane, grey_plane
from unet_fiji_bridge.values.image import Image

_PATCH_PX, _WINDOW_PATCHES = 20, 3
_FAINTEST_NOISE = 0.01
"""In a plane that runs from 0 to 1. Burnt-out and black areas are flatter, and can be cells."""
_WHITE, _SMEARED = 1.5, 8
"""Coarse over fine variance: 1 ± 0.1 for a sensor's noise, and up to 7 after demosaicing or JPEG."""
_GAUSSIAN_KURTOSIS = 3.7
"""It is 3 for noise. The edges of cells make heavier tails."""
_MOST_OF_A_PLANE = 0.9
_FINE_GAIN, _COARSE_GAIN = 0.943, 0.241
"""The root of the summed squares of each band's kernel."""


def only_noise(image: Image, frame: int, z: int, working_shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """(rows, columns), on an even grid over the plane."""
    grey = grey_plane(image, frame, z, image.grid[2:])
    # Interpolating to the working shape would smear the noise, and binning does not.
    if (binning := round(grey.shape[1] / working_shape[1])) > 1:
        grey = Grid(grey.shape, binning).means(grey)
    grid = Grid(grey.shape, _PATCH_PX)

    def window_means(values: Plane) -> Plane:
        return np.asarray(ndimage.uniform_filter(grid.means(values), _WINDOW_PATCHES))

    fine_squares, coarse_squares = (band**2 for band in _bands(grey))
    fine, coarse = window_means(fine_squares), window_means(coarse_squares)
    strong = fine > _FAINTEST_NOISE**2
    # Smeared noise is as coarse as small cells, so it counts only where a whole plane is evenly filled.
    even = window_means(coarse_squares**2) < _GAUSSIAN_KURTOSIS * coarse**2
    if np.mean(strong & even & (coarse < _SMEARED * fine)) > _MOST_OF_A_PLANE:
        return np.ones(grid.shape, bool)
    return np.asarray(ndimage.maximum_filter(strong & (coarse < _WHITE * fine), _WINDOW_PATCHES))


def _bands(grey: Plane) -> tuple[Plane, Plane]:
    """Detail under 3 pixels, and from 3 to 7. White noise keeps its variance in both."""
    smooth = ndimage.uniform_filter(grey, 3)
    return (grey - smooth) / _FINE_GAIN, (smooth - ndimage.uniform_filter(smooth, 5)) / _COARSE_GAIN
