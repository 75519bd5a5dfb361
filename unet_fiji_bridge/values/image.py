"""Pixels together with their geometry."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

VoxelSize = tuple[float | None, float | None, float | None]
"""(z, y, x) in µm. None means unknown."""

LARGE_FROM_VALUES = 2**26
"""Over all channels, slices and frames. `segment` and `detect` take a larger image in blocks."""


def is_large(values: int) -> bool:
    return values > LARGE_FROM_VALUES


@dataclass(frozen=True, eq=False)
class Image:
    pixels: NDArray[Any]
    """(T, C, Z, Y, X). May be mapped from disk or a `LazyArray`, so read it a box at a time."""
    name: str = "image"
    """How messages refer to the image: its file name, or its title."""
    voxel_size_um: VoxelSize = (None, None, None)
    frame_interval_s: float | None = None
    display: Mapping[str, Any] = field(default_factory=dict)
    """What ImageJ needs to show the image as before (LUTs, ranges, Info). Only `imagej` reads it."""
    source_axes: str = "YX"
    """The axes of the file or array that the pixels came from, in its order, such as "ZYX" or "YXC"."""
    path: Path | None = None
    chosen_from: "Image | None" = None
    """The image with all its channels, if this is one channel of it."""

    @property
    def whole(self) -> "Image":
        """The image as the user has it. ROI positions refer to it, and results are drawn on it."""
        return self.chosen_from or self

    @property
    def channels(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def grid(self) -> tuple[int, int, int, int]:
        """(T, Z, Y, X): the shape of any labelling of this image."""
        frames, _, slices, height, width = self.pixels.shape
        return frames, slices, height, width

    @property
    def label_axes(self) -> str:
        """The axes in which users give and get labels: the source's own, without channels."""
        own = self.source_axes.replace("C", "")
        missing = (axis for axis, size in zip("TZYX", self.grid, strict=True) if size > 1 and axis not in own)
        return "".join(missing) + own

    def in_label_axes(self, labelling: NDArray[Any]) -> NDArray[Any]:
        """A (T, Z, Y, X) array, arranged as `label_axes`."""
        order = ["TZYX".index(axis) for axis in self.label_axes]
        unused = [axis for axis in range(4) if axis not in order]
        return labelling.transpose(*unused, *order).squeeze(tuple(range(len(unused))))
