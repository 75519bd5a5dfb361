"""Affinities: whether two cells at a fixed offset belong to the same object.

They need no object centre, so they suit worms as well as nuclei, and they are known for objects that
`ignore`, the image's edge or the one annotated slice cut off.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from unet_fiji_bridge.unet.symmetries import Symmetry
from unet_fiji_bridge.unet.tiling import shifted, whole

Offset = tuple[int, ...]

# (y, x) in cells. Up to their sign they map onto each other when the image is mirrored or turned.
# The long ones follow a worm past the one that it crosses.
_IN_PLANE = (
    *((0, 1), (1, 0)),
    *((0, 2), (2, 0), (2, 2), (2, -2)),
    *((0, 4), (4, 0), (3, 3), (3, -3)),
    *((0, 8), (8, 0), (6, 6), (6, -6), (3, 7), (7, 3), (3, -7), (7, -3)),
)
# Where two objects meet in z is blurred over slices, so the next slice alone would always join them.
_ACROSS_SLICES = ((1, 0, 0), (2, 0, 0), (4, 0, 0), (6, 0, 0), (3, 0, 2), (3, 0, -2), (3, 2, 0), (3, -2, 0))


def offsets_of(dims: int) -> tuple[Offset, ...]:
    return _IN_PLANE if dims == 2 else (*((0, *offset) for offset in _IN_PLANE), *_ACROSS_SLICES)


def reach_of(dims: int) -> tuple[int, ...]:
    return tuple(max(map(abs, steps)) for steps in zip(*offsets_of(dims), strict=True))


def partners(cells: Tensor, outside: float) -> Tensor:
    """From (N, 1, [Z,] Y, X) to (N, offsets, [Z,] Y, X): the value at each offset."""
    shape = cells.shape[2:]
    reach = reach_of(len(shape))
    padded = F.pad(cells, [side for r in reversed(reach) for side in (r, r)], value=outside)
    centred = shifted(whole(shape), reach)
    views = [
        padded[(slice(None), slice(None), *shifted(centred, offset))] for offset in offsets_of(len(shape))
    ]
    return torch.cat(views, dim=1)


def undo_symmetry(affinities: Tensor, symmetry: Symmetry) -> Tensor:
    """The affinities of an image, from those of its mirrored or turned copy."""
    offsets = offsets_of(affinities.ndim - 2)
    maps = symmetry.undo(affinities)

    def channel(offset: Offset) -> Tensor:
        seen_as = symmetry.apply_to_offset(offset)
        if seen_as in offsets:
            return maps[:, offsets.index(seen_as)]
        # The same pair of cells, as its other end saw it.
        backwards = maps[:, offsets.index(tuple(-step for step in seen_as))]
        return backwards.roll([-step for step in offset], list(range(1, backwards.ndim)))

    return torch.stack([channel(offset) for offset in offsets], dim=1)
