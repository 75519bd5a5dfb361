"""Masks inside an overlay: an 8-bit image ROI a plane, with 0 ignore, 1 background, 2 and up objects."""

import io
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from unet_fiji_bridge.annotations import marks
from unet_fiji_bridge.annotations.masks import Mask, values_in
from unet_fiji_bridge.annotations.positions import one_plane
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.stacks import stack_position
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Appearance, Kind, Roi

MOST_VALUES = 254
_OPACITY = 76  # 0.3, as the Freiburg plugin shows its masks
_UNCHANGED = "offset"


def is_mask(roi: Roi, image: Image) -> bool:
    """An image ROI that covers the whole image and is not a colour picture."""
    return roi.is_image and roi.box[:1:-1] == image.grid[2:] and _pixels(roi, image).ndim == 2


def read_embedded(rois: Sequence[Roi], image: Image, doubt: Callable[[str], None]) -> Mask:
    """Planes without a mask are ignored."""
    values, ignore = np.zeros(image.grid, np.int32), np.ones(image.grid, bool)
    foreign_counts = np.zeros(256, np.int64)
    for roi in rois:
        try:
            plane = one_plane(roi, image)
        except InputError as error:
            raise InputError(f"{image.name}, embedded mask: {error}") from None
        stored = _pixels(roi, image)
        values[plane], ignore[plane] = _meanings(roi)[stored], stored == 0
        if marks.MASK not in roi.properties:
            foreign_counts += np.bincount(stored.ravel(), minlength=256)
    if foreign_counts.any():
        _check_not_rescaled(foreign_counts, image.name, doubt)
    return Mask(values, ignore, f"The mask embedded in {image.name}")


def mask_rois(mask: Mask, image: Image) -> Iterator[Roi]:
    """For a mask of at most `MOST_VALUES` values."""
    present = np.array([0, *mask.present])
    fits = present[-1] <= MOST_VALUES
    meanings = _UNCHANGED if fits else " ".join(map(str, mask.present))
    for plane in np.ndindex(image.grid[:2]):
        values = mask.values[plane] if fits else np.searchsorted(present, mask.values[plane])
        file = io.BytesIO()
        stored = np.where(mask.ignore[plane], 0, values + 1).astype(np.uint8)
        tifffile.imwrite(file, stored, byteorder=">", imagej=True, colormap=_palette())
        yield Roi(
            Kind.IMAGE,
            box=(0, 0, image.grid[3], image.grid[2]),
            name="label mask",
            position=stack_position(plane[0], plane[1], image),
            properties={marks.MASK: meanings},
            image_tiff=file.getvalue(),
            appearance=Appearance(opacity=_OPACITY),
        )


def _palette() -> NDArray[np.uint16]:
    """Grey for ignore, black for background, and hues a golden angle apart, so that neighbours differ."""
    hues = 2.4 * np.arange(256) + np.array([[0], [2.1], [4.2]])
    colours: NDArray[np.uint16] = np.rint(150 + 105 * np.cos(hues)).astype(np.uint16)
    colours[:, :2] = (128, 0)
    return colours * np.uint16(256)


def _meanings(roi: Roi) -> NDArray[np.int32]:
    """The label that each stored value stands for."""
    meanings = np.maximum(np.arange(256, dtype=np.int32) - 1, 0)
    listed = [int(word) for word in roi.properties.get(marks.MASK, "").split() if word.isdecimal()]
    listed = [min(value, 2**31 - 1) for value in listed[:MOST_VALUES]]
    meanings[2 : 2 + len(listed)] = listed
    return meanings


def _pixels(roi: Roi, image: Image) -> NDArray[Any]:
    try:
        with tifffile.TiffFile(io.BytesIO(roi.image_tiff)) as tiff:
            page = tiff.pages.first
            if page.shape[:2] != image.grid[2:] or page.dtype != np.uint8:
                raise ValueError(f"it has {page.dtype} pixels of shape {page.shape}")
            return page.asarray()
    except Exception as error:
        raise InputError(
            f"The mask embedded in {image.name} is damaged ({error}). Embed it again."
        ) from error


def _check_not_rescaled(counts: NDArray[np.int64], name: str, doubt: Callable[[str], None]) -> None:
    """ImageJ saves a 16-bit image ROI as it is displayed: stretched or squeezed to 0-255."""
    steps = np.diff(values_in(np.arange(256) * (counts > 0)), prepend=0)
    stretched = not counts[1] and (not len(steps) or (steps > 1).all()) and (len(steps) != 1 or steps[0] > 2)
    squeezed = counts[255] and counts[1] < counts[1:].sum() / 50
    if stretched or squeezed:
        doubt(
            f"The mask embedded in {name} has lost its values: ImageJ rescales a 16-bit mask when it saves, "
            "and 1 is no longer the background. Embed the original mask again with unet-fiji embed."
        )
    elif not counts[1]:
        say(f"{name}: the embedded mask has no background. There, 0 means ignore and 1 means background.")
    elif counts[255]:
        say(f"{name}: the embedded mask reaches 255. If it had more values, ImageJ has merged some of them.")
