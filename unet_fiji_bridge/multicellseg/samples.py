"""Annotated planes as training patches, each under several kinds of lighting."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unet_fiji_bridge.annotations.wounds import Drawn
from unet_fiji_bridge.multicellseg.features import features_of
from unet_fiji_bridge.multicellseg.planes import Plane, grey_plane, normalized, resized, working_shape
from unet_fiji_bridge.values.image import Image, VoxelSize
from unet_fiji_bridge.values.labels import Example

_PLANES_WANTED = 36
_MOST_VIEWS = 12


class Truth(NamedTuple):
    """One annotated plane. Ignored pixels are in neither mask."""

    image: Image
    frame: int
    z: int
    background: NDArray[np.bool_]
    cells: NDArray[np.bool_]


class Sample(NamedTuple):
    """The patches of one view of one plane. Every array starts with (rows, columns)."""

    sets: dict[str, NDArray[np.float32]]
    sizes_px: NDArray[np.intp]
    background: NDArray[np.float32]
    """The share of the patch that is known to be background."""
    cells: NDArray[np.float32]

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.background + self.cells > 0.5


def truths_of(examples: Sequence[Example], drawn: Drawn) -> Iterator[Truth]:
    for example in examples:
        for frame, z in np.argwhere(~example.labels.ignore.all(axis=(2, 3))).tolist():
            inside = example.labels.instances[frame, z] > 0
            outside = ~inside & ~example.labels.ignore[frame, z]
            yield Truth(
                example.image, frame, z, *((inside, outside) if drawn == "wound" else (outside, inside))
            )


def views_wanted(planes: int) -> int:
    return min(math.ceil(_PLANES_WANTED / planes), _MOST_VIEWS)


def samples_of(
    truth: Truth, voxel_size_um: VoxelSize, patch_size_px: int, views: int, rng: np.random.Generator
) -> Iterator[Sample]:
    """The plane as it is, and then relit. From a few images, the SVMs would learn their lamp otherwise."""
    shape = working_shape(truth.image, voxel_size_um)
    grey = grey_plane(truth.image, truth.frame, truth.z, shape)
    shares: list[NDArray[np.float32]] = []
    for view in range(views):
        grid, sets, _ = features_of(_relit(grey, rng) if view else grey, patch_size_px)
        shares = shares or [grid.means(resized(mask, shape)) for mask in (truth.background, truth.cells)]
        yield Sample(sets, grid.sizes_px, *shares)


def _relit(grey: Plane, rng: np.random.Generator) -> Plane:
    """With another gamma, polarity, shading, focus, noise and exposure."""
    lit = grey ** np.float32(2 ** rng.uniform(-0.7, 0.7))
    lit = 1 - lit if rng.random() < 0.5 else lit
    gain, glow = 2 ** rng.uniform(-1, 0, (3, 3)), rng.uniform(0, 0.4, (3, 3))
    lit = lit * resized(gain, grey.shape) + resized(glow, grey.shape)
    if rng.random() < 0.3:
        lit = ndimage.gaussian_filter(lit, rng.uniform(0.5, 1))
    if rng.random() < 0.5:
        lit += rng.standard_normal(grey.shape, np.float32) * rng.uniform(0, 0.015)
    if rng.random() < 0.5:
        # Real images burn out or sink into black, and such flat areas can be cells or wound.
        lost = rng.uniform(0, 0.3)
        lit = lit.clip(
            *np.quantile(lit[::4, ::4], (lost, 1) if rng.random() < 0.5 else (0, 1 - lost)).tolist()
        )
    return normalized(lit)
