"""Pixels together with their geometry."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

VoxelSize = tuple[float | None, float | None, float | None]
"""(z, y, x) in µm. None means unknown."""


@dataclass(frozen=True, eq=False)
class Image:
    pixels: NDArray[Any]
    """(T, C, Z, Y, X). May be mapped from disk, so read it a plane at a time."""
    name: str = "image"
    """How messages refer to the image: its file name, or its title."""
    voxel_size_um: VoxelSize = (None, None, None)
    frame_interval_s: float | None = None
    display: Mapping[str, Any] = field(default_factory=dict)
    """What ImageJ needs to show the image as before (LUTs, ranges, Info). Only `imagej` reads it."""

    @property
    def channels(self) -> int:
        return int(self.pixels.shape[1])

    @property
    def grid(self) -> tuple[int, int, int, int]:
        """(T, Z, Y, X): the shape of any labelling of this image."""
        frames, _, slices, height, width = self.pixels.shape
        return frames, slices, height, width
