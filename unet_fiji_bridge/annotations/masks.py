"""Label images: their values, their two conventions for zero, and the objects in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations.classes import UNNAMED, Clue
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.axes import UNNAMED as UNNAMED_AXIS
from unet_fiji_bridge.imagej.axes import to_canonical
from unet_fiji_bridge.imagej.images import read_stored
from unet_fiji_bridge.imagej.stored import StoredImage
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import check_labelling_fits

_FEW_VALUES = 8
_MANY_PARTS = 4
_SCATTERED_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Mask:
    values: NDArray[np.int32]
    """(T, Z, Y, X). 0 is background or ignored."""
    ignore: NDArray[np.bool_]
    name: str
    are_classes: bool | None = None
    """None if nobody has said. The values are then instances, unless they plainly are not."""
    class_clues: Sequence[Clue] = ()
    classes: NDArray[np.int32] | None = None
    """For finished labels, where each value is exactly one object: its place in `class_clues`."""

    @classmethod
    def from_values(cls, values: NDArray[np.int32], name: str, zero_is_ignore: bool) -> "Mask":
        if zero_is_ignore:
            return cls(np.maximum(values - 1, 0), values == 0, name)
        return cls(values, np.zeros(values.shape, bool), name)

    @cached_property
    def present(self) -> list[int]:
        return values_in(self.values).tolist()  # type: ignore[no-any-return]

    @property
    def splits(self) -> bool:
        """Whether a value's separate parts are separate objects."""
        return bool(self.are_classes) or (len(self.present) == 1 and self.classes is None)

    def clue(self, value: int) -> Clue:
        if self.classes is not None:
            return self.class_clues[int(self.classes[value])]
        return Clue(f"Class {value}", weak=True) if self.are_classes else UNNAMED

    def links_slices(self) -> bool:
        """Whether objects run through slices. Those numbered slice by slice share values, but not places."""
        shared = overlapping = 0
        for frame in self.values:
            for one, following in pairwise(plane for plane in frame if plane.any()):
                shared += len(np.intersect1d(values_in(one), values_in(following)))
                overlapping += len(values_in(one[one == following]))
        return 2 * overlapping >= shared > 0


def read_mask(source: Path | NDArray[Any], image: Image, zero_is_ignore: bool) -> Mask:
    """A label image, from a file or an array, on the grid of `image`."""
    check_labelling_fits(image)
    if isinstance(source, Path):
        name = f"{source.parent.name}/{source.name}".lstrip("/")
        if source.suffix.lower() in (".jpg", ".jpeg"):
            raise InputError(f"{name} is a JPEG, which blurs label values. Save the labels as TIFF or PNG.")
        stored = read_stored(source)
    else:
        name, stored = f"The label array of {image.name}", StoredImage(source, UNNAMED_AXIS * source.ndim)
    values = _on_grid(_without_colours(stored, name), image, name)
    whole = values.dtype.kind in "bui" or (values.dtype.kind == "f" and (values == np.floor(values)).all())
    if not whole or values.min() < 0 or values.max() >= 2**31:
        raise InputError(
            f"{name} is not a label image: its values are not whole numbers from 0 up. "
            "Threshold it first. If it was resized, resize it again without interpolation."
        )
    return Mask.from_values(values.astype(np.int32), name, zero_is_ignore)


def _without_colours(stored: StoredImage, name: str) -> StoredImage:
    palette = stored.palette
    if palette is not None and stored.indexed_colour and (palette == palette[0]).all():
        # Programs that shrink a grey PNG number its greys in any order, so white may be index 0.
        greys = palette[0].take(stored.pixels, mode="clip")
        if len(np.unique(greys)) == len(np.unique(stored.pixels)):
            return replace(stored, pixels=greys)
    if not stored.rgb:
        return stored
    colours = np.moveaxis(stored.pixels, stored.axes.index("C"), 0)
    if (colours != colours[0]).any():
        raise InputError(
            f"{name} is a colour picture, and not a label image with one number for each pixel. "
            "Save the labels as 8-bit or 16-bit, without converting them to RGB."
        )
    return StoredImage(colours[0], stored.axes.replace("C", ""))


def _on_grid(stored: StoredImage, image: Image, name: str) -> NDArray[Any]:
    if stored.axes and UNNAMED_AXIS not in stored.axes:
        canonical = to_canonical(stored.pixels, stored.axes)
        if canonical.shape[1] == 1 and canonical[:, 0].shape == image.grid:
            return canonical[:, 0]
    # Label files rarely name their axes, or name them wrongly, so the image's own order decides.
    sizes = dict(zip("TZYX", image.grid, strict=True))
    shape = tuple(sizes[axis] for axis in image.label_axes)
    if stored.pixels.squeeze().shape != tuple(size for size in shape if size > 1):
        raise InputError(
            f"{name} has shape {stored.pixels.shape}, but labels for {image.name} must have shape {shape} "
            f"({image.label_axes}). Check that the two belong together."
        )
    return to_canonical(stored.pixels.reshape(shape), image.label_axes)[:, 0]


def background_value(masks: Sequence[Mask]) -> int:
    """0, except in a set of masks that has just two values and no 0, as ilastik exports them."""
    if any(mask.class_clues or mask.ignore.any() or not mask.values.all() for mask in masks):
        return 0
    values = sorted({value for mask in masks for value in mask.present})
    if len(values) != 2:
        return 0
    say(f"The masks hold only {values[0]} and {values[1]}, so {values[0]} is read as the background.")
    return values[0]


def without_value(mask: Mask, value: int) -> Mask:
    return replace(mask, values=np.where(mask.values == value, 0, mask.values))


def check_values(mask: Mask, doubt: Callable[[str], None]) -> None:
    """For a mask of which the user has not said whether its values are classes or objects."""
    if mask.class_clues or len(mask.present) < 2:
        return
    frame = max(mask.values, key=np.count_nonzero)
    if len(mask.present) <= _FEW_VALUES:
        if not mask.are_classes:
            _check_not_classes(mask, frame, doubt)
        return
    plane = max(frame, key=np.count_nonzero)
    if _holds_intensities(plane):
        doubt(
            f"{mask.name} looks like an image and not like labels: each of its values is scattered. "
            "Check that image and labels are not swapped, or give --labels-are instances. If it was resized "
            "or smoothed, threshold it first."
        )
    elif mask.are_classes and _typical_parts(frame) == 1:
        doubt(
            f"{mask.name} has {len(mask.present)} values, most of them in one piece, and in masks/ each is a "
            "class. Say whether a value is one object (--labels-are instances) or a kind of object "
            "(--labels-are classes)."
        )


def _check_not_classes(mask: Mask, frame: NDArray[np.int32], doubt: Callable[[str], None]) -> None:
    """A mask of classes, read as instances, would teach that all cells of a kind are one object."""
    if _typical_parts(frame) >= _MANY_PARTS:
        doubt(
            f"{mask.name} has only {len(mask.present)} values, each in many separate parts. Say whether a "
            "value is a kind of object (--labels-are classes) or one object (--labels-are instances)."
        )


def _typical_parts(frame: NDArray[np.int32]) -> float:
    """The median number of separate parts that a value has."""
    from skimage.measure import label

    parts, inside = label(frame), frame > 0
    _, firsts = np.unique(parts[inside], return_index=True)
    return float(np.median(np.unique(frame[inside][firsts], return_counts=True)[1]))


def _holds_intensities(plane: NDArray[np.int32]) -> bool:
    """In an object, even a line one pixel wide, nearly every pixel has a later neighbour of its value.

    A mask with blurred edges has few pixels without one, but they make up most of its values.
    """
    here = plane[:-1, 1:-1]
    later = (plane[:-1, 2:], plane[1:, :-2], plane[1:, 1:-1], plane[1:, 2:])
    inside = here > 0
    is_end = np.logical_and.reduce([here != other for other in later])[inside]
    _, value_of, sizes = np.unique(here[inside], return_inverse=True, return_counts=True)
    ends = np.bincount(value_of, is_end, len(sizes))
    return bool(ends.sum() > _MANY_PARTS * len(sizes) and np.median(ends / sizes) > _SCATTERED_SHARE)


def number_objects(values: NDArray[np.int32], dims: int, split: bool) -> tuple[NDArray[np.int32], list[int]]:
    """Ids from 1 for the objects in each plane (2D) or frame (3D), and the value that each id had.

    With `split`, parts that share no edge or face are separate objects.
    """
    instances = np.zeros(values.shape, np.int32)
    origins: list[int] = []
    for index in np.ndindex(values.shape[: 4 - dims]):
        block = parts = values[index]
        if split:
            from skimage.measure import label

            parts = label(block, connectivity=1)
        inside = parts > 0
        found = parts[inside]
        ids = np.searchsorted(values_in(found), found)
        origin = np.zeros(ids.max(initial=-1) + 1, np.int32)
        origin[ids] = block[inside]
        instances[index][inside] = ids + len(origins) + 1
        origins += origin.tolist()
    return instances, origins


def values_in(labels: NDArray[Any]) -> NDArray[Any]:
    """The values other than 0, in order. Labels come in long runs, so only their starts are sorted."""
    flat = labels.ravel()
    values: NDArray[Any] = np.unique(np.concatenate([flat[:1], flat[1:][flat[1:] != flat[:-1]]]))
    return values.compress(values != 0)
