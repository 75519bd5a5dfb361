"""A field's map that lies on a shelf in abutting patches, read as one array."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from unet_fiji_bridge.shelves import Shelf
from unet_fiji_bridge.unet.tiling import last_axes
from unet_fiji_bridge.values.boxes import Box, overlap, relative, shape_of
from unet_fiji_bridge.values.lazy import lazy_array


@dataclass(frozen=True, eq=False)
class Patchwork:
    shelf: Shelf
    key: str
    """Of the map in each record."""
    dtype: DTypeLike
    names: Sequence[str]
    bounds: NDArray[np.int64]
    """(patches, axes, 2): where each starts and stops."""
    offsets: NDArray[np.int32] | None = None
    """For each patch, what is added to those of its values that are not 0."""

    def __call__(self, box: Box) -> NDArray[Any]:
        """0 outside the field. Leading axes, which the patches have whole, may be part of `box`."""
        leading, box = box[: -self.bounds.shape[1]], box[-self.bounds.shape[1] :]
        values = np.zeros(shape_of((*leading, *box)), self.dtype)
        starts, stops = bounds_of(box).T
        touched = ((self.bounds[..., 0] < stops) & (starts < self.bounds[..., 1])).all(axis=1)
        for index in np.flatnonzero(touched).tolist():
            patch = box_of(self.bounds[index])
            shared = overlap(patch, box)
            part = self.shelf.get(self.names[index], [self.key], (*leading, *relative(shared, patch)))[
                self.key
            ]
            if self.offsets is not None and self.offsets[index]:
                part = part + (part > 0) * self.offsets[index]
            values[last_axes(relative(shared, box))] = part
        return values


def bounds_of(box: Box) -> NDArray[np.int64]:
    return np.array([(part.start, part.stop) for part in box], np.int64)


def box_of(bounds: NDArray[np.int64]) -> Box:
    return tuple(slice(start, stop) for start, stop in bounds.tolist())


def shelve_channels(shelf: Shelf, name: str, box: Box, values: NDArray[Any]) -> None:
    """One patch for `shelved_channels`: the channels of a (T, Z, Y, X) box within one frame."""
    shelf.put(f"{name}-{_corner(box)}", {"values": values.reshape(-1, *shape_of(box))})


def shelved_channels(
    shelf: Shelf, name: str, boxes: Sequence[Box], channels: int, dtype: DTypeLike
) -> NDArray[Any]:
    """(T, C, Z, Y, X), read from the shelf on demand."""
    bounds = np.array([bounds_of(box) for box in boxes])
    patches = Patchwork(shelf, "values", dtype, [f"{name}-{_corner(box)}" for box in boxes], bounds)
    shape = (channels, *bounds[..., 1].max(axis=0).tolist())
    return lazy_array(patches, shape, dtype).transpose((1, 0, 2, 3, 4))


def _corner(box: Box) -> str:
    return "-".join(str(part.start) for part in box)
