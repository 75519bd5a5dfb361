"""What the user drew, on the image's own grid."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.values.image import Image

DEFAULT_CLASS = "Foreground"
MAX_LABELLED_PIXELS = 2**32


@dataclass(frozen=True, eq=False)
class Points:
    frames: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    """(N,), from 0."""
    positions_px: NDArray[np.float64] = field(default_factory=lambda: np.zeros((0, 3)))
    """(N, 3) as z, y, x. Whole numbers are pixel centres."""
    classes: NDArray[np.int32] = field(default_factory=lambda: np.zeros(0, np.int32))
    """(N,), from 1."""

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def pixels(self) -> NDArray[np.intp]:
        """(N, 3): the voxel that each point lies in."""
        return np.floor(self.positions_px + 0.5).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Labels:
    instances: NDArray[np.int32]
    """(T, Z, Y, X). 0 where there is no object, `ignore` included. An id occurs in one frame only."""
    instance_classes: NDArray[np.int32]
    """The class of each instance id, from 1. `instance_classes[instances]` is the class map."""
    ignore: NDArray[np.bool_]
    """(T, Z, Y, X). True where the truth is unknown, unannotated planes included."""
    class_names: tuple[str, ...] = (DEFAULT_CLASS,)
    """Without the background: class k is `class_names[k - 1]`."""
    dims: Literal[2, 3] = 2
    """2 if each slice stands alone, 3 if instances run through slices."""
    points: Points = field(default_factory=Points)
    hidden: NDArray[np.int32] = field(default_factory=lambda: np.zeros((0, 5), np.int32))
    """(N, 5) as t, z, y, x, id, in painting order: objects' pixels under `ignore` or another class."""
    from_mask: bool = False
    """A mask describes a volume, whereas a ROI speaks only for its own slice."""

    def in_classes(self, names: Sequence[str]) -> "Labels":
        """With the classes numbered as in `names`. One that is not among them counts as the first."""
        place = {name: index for index, name in enumerate(names, 1)}
        index_of = np.array([0, *(place.get(name, 1) for name in self.class_names)], np.int32)
        return replace(
            self,
            class_names=tuple(names),
            instance_classes=index_of[self.instance_classes],
            points=replace(self.points, classes=index_of[self.points.classes]),
        )


@dataclass(frozen=True, eq=False)
class Example:
    """An image with its annotations."""

    image: Image
    labels: Labels
    files: tuple[Path, ...] = ()
    """The files that it was read from, which no output may replace."""


def check_labelling_fits(image: Image) -> None:
    """An image may be mapped from disk, but its labels are in memory, at five bytes or more a pixel."""
    if (pixels := math.prod(image.grid)) > MAX_LABELLED_PIXELS:
        raise InputError(
            f"{image.name} has {pixels:,} pixels in all its planes, and the limit for an annotated image is "
            f"{MAX_LABELLED_PIXELS:,}. Annotate parts of it, cut out with Image > Duplicate in Fiji."
        )
