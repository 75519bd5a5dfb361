"""Decoding a field's network outputs into points."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.unet.fast.cells import cell_shape, cell_tile, cells_in_field
from unet_fiji_bridge.unet.fast.network import Outputs
from unet_fiji_bridge.unet.fast.settings import Scale
from unet_fiji_bridge.unet.tiling import Shape, Tile

MIN_CONFIDENCE = 0.1


class Peaks(NamedTuple):
    positions_px: NDArray[np.float64]
    """(N, dims)"""
    classes: NDArray[np.intp]
    confidences: NDArray[np.float64]


def find_peaks(
    tiles: Iterable[tuple[Tile, Outputs]], model_shape: Shape, shape: Shape, scale: Scale
) -> Peaks:
    """The tops of the predicted bumps, to a fraction of a pixel on the image's grid of `shape`."""
    return joined_peaks([peaks_in(*each, model_shape) for each in tiles], model_shape, shape, scale)


def joined_peaks(parts: Iterable[Peaks], model_shape: Shape, shape: Shape, scale: Scale) -> Peaks:
    """From `peaks_in` of all the tiles of a field."""
    from scipy.spatial import KDTree  # slow to load, and models for outlines do without

    in_cells, classes, confidences = map(np.concatenate, zip(*parts, strict=True))
    # In one order whatever the tiles were, which decides between equal tops.
    order = np.lexsort([*in_cells.T[::-1], classes])
    from_corner = (in_cells[order] + 0.5) * cell_shape(len(shape))
    classes, confidences = classes[order], confidences[order]

    # A bump with a flat or split top is still one point.
    spaced = np.column_stack([from_corner * (scale.z_spacing_px, 1, 1)[-len(shape) :], classes * 1e6])
    first, second = KDTree(spaced).query_pairs(scale.point_radius_px / 2, output_type="ndarray").T
    kept = np.ones(len(classes), bool)
    kept[np.where(confidences[first] < confidences[second], first, second)] = False

    positions = (from_corner[kept] * shape / model_shape - 0.5).clip(0, np.subtract(shape, 1))
    order = np.lexsort(positions.T[::-1])
    return Peaks(positions[order], classes[kept][order], confidences[kept][order])


def peaks_in(tile: Tile, outputs: Outputs, model_shape: Shape) -> Peaks:
    """Of one tile alone, with positions in cells."""
    from scipy import ndimage

    tile, in_field = cell_tile(tile), cells_in_field(tile, model_shape)
    bumps = outputs.classes[0].sigmoid().cpu().numpy()
    tops = (bumps > MIN_CONFIDENCE) & (
        bumps == ndimage.maximum_filter(bumps * in_field, (1, *[3] * (bumps.ndim - 1)))
    )
    at = np.array(tops[:, *tile.kept_in_window].nonzero())
    at[1:] += [[part.start] for part in tile.kept_in_window]

    # A Gaussian's logarithm is a parabola, so three values give its top.
    last = np.array(bumps.shape)[:, np.newaxis] - 1
    positions = []
    for axis, part in enumerate(tile.window, 1):
        step = np.eye(len(at), dtype=int)[:, [axis]]
        before, top, after = (
            np.log(bumps[*(at + side * step).clip(0, last)].clip(1e-9)) for side in (-1, 0, 1)
        )
        shift = (after - before) / 2 / (2 * top - before - after).clip(1e-9)
        positions.append(part.start + at[axis] + shift.clip(-0.5, 0.5))
    return Peaks(np.stack(positions, axis=1), at[0] + 1, bumps[*at].astype(np.float64))
