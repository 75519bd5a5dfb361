"""Which points lie near each other. Frames are never near, nor are slices that stand alone."""

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.values.image import Image

_OUT_OF_REACH_PX = 1e12


def spacing_px(image: Image, dims: int) -> NDArray[np.float64]:
    """How long a step in frame, z, y and x is, in pixel widths. Without calibration, voxels are cubes."""
    z_um, y_um, x_um = image.voxel_size_um
    z, y = (step_um / x_um if step_um and x_um else 1 for step_um in (z_um, y_um))
    return np.array([_OUT_OF_REACH_PX, z if dims == 3 else _OUT_OF_REACH_PX, y, 1])


def pairs_within(
    first: NDArray[np.float64], second: NDArray[np.float64], distance: float
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float64]]:
    """Row in `first`, row in `second` and distance of every pair that is at most `distance` apart."""
    from scipy.spatial import KDTree  # slow to load

    near = KDTree(first).sparse_distance_matrix(KDTree(second), distance, output_type="ndarray")
    return near["i"], near["j"], near["v"]
