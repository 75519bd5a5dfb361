"""The wound in each frame of one image: its pieces, its area and its width."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects

from unet_fiji_bridge.annotations.wounds import Drawn
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.results.scratch import Scratch, find_wound
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.objects import FoundObject


class Frame(NamedTuple):
    """The measurements of one time point."""

    image: str
    shape: tuple[int, int]
    pixel_size_um: tuple[float, float] | None
    open_area_px: int
    wound_area_px: int
    scratch: Scratch | None

    def row(self) -> dict[str, float]:
        field_px = math.prod(self.shape)
        along_y, along_x = self.scratch.direction if self.scratch else (1, 0)
        length_px = self.scratch.length_px if self.scratch else math.nan
        width_px = self.wound_area_px / length_px if self.wound_area_px else 0.0
        y_um, x_um = self.pixel_size_um or (math.nan, math.nan)
        return {
            "open_area_px": self.open_area_px,
            "open_area_um2": self.open_area_px * y_um * x_um,
            "open_area_percent": 100 * self.open_area_px / field_px,
            "wound_area_px": self.wound_area_px,
            "wound_area_um2": self.wound_area_px * y_um * x_um,
            "wound_area_percent": 100 * self.wound_area_px / field_px,
            "mean_width_px": width_px,
            "mean_width_um": width_px * y_um * x_um / math.hypot(along_y * y_um, along_x * x_um),
        }


def measure_wounds(result: Result, drawn: Drawn, known: Scratch | None) -> tuple[list[Frame], Result]:
    """For each plane of a segmented image its measurements, and the wound's pieces in all of them."""
    image, frames, pieces = result.image, [], []
    _, y_um, x_um = image.voxel_size_um
    for frame, z in np.ndindex(image.grid[:2]):
        open_area = _covered(result, frame, z) == (drawn == "wound")
        wound, known = find_wound(open_area, known)
        areas_px = int(np.count_nonzero(open_area)), int(np.count_nonzero(wound))
        frames.append(
            Frame(image.name, image.grid[2:], (y_um, x_um) if y_um and x_um else None, *areas_px, known)
        )
        pieces += [
            FoundObject(frame, (z, box[0].start, box[1].start), wound[box][np.newaxis] == value)
            for value, box in enumerate(find_objects(wound), 1)
        ]
    return frames, Result(image, pieces, ("wound",), 2)


def time_points(image: Image) -> int:
    """ImageJ calls the planes of a plain stack slices, even if they are frames."""
    return math.prod(image.grid[:2])


def _covered(result: Result, frame: int, z: int) -> NDArray[np.bool_]:
    covered = np.zeros(result.image.grid[2:], bool)
    for found in result.objects:
        if (found.frame, found.corner_px[0]) == (frame, z):
            covered[found.box[1:]] |= found.mask[0]
    return covered
