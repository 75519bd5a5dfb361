"""Putting a label image into an overlay, and taking it out again."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations import embedded, marks
from unet_fiji_bridge.annotations.folders import existing
from unet_fiji_bridge.annotations.masks import Mask, read_mask
from unet_fiji_bridge.annotations.names import parse_name
from unet_fiji_bridge.annotations.opening import ImageSource, open_image
from unet_fiji_bridge.annotations.options import AnnotationOptions, ImageOptions, check_options
from unet_fiji_bridge.annotations.positions import one_plane
from unet_fiji_bridge.commands.tiff_output import tiff_output
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.imagej.fill import fill_all
from unet_fiji_bridge.imagej.images import read_rois_in
from unet_fiji_bridge.imagej.tiff_writing import write_labels, write_tiff
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.results.objects import objects_of
from unet_fiji_bridge.results.outlines import outline
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import Labels
from unet_fiji_bridge.values.roi import Roi

MaskZero = Literal["background", "ignore"] | None


def embed(
    image: ImageSource,
    mask: PathLike | NDArray[Any],
    output: PathLike | None = None,
    *,
    mask_zero: MaskZero = None,
    **options: Unpack[ImageOptions],
) -> list[Roi]:
    """Write the image with `mask` in its overlay, and return that overlay.

    An earlier mask is replaced. Other ROIs stay, on top of the mask.
    """
    check_options({"mask_zero": mask_zero}, AnnotationOptions)
    opened = open_image(image, **options).whole
    source = existing(mask) if isinstance(mask, str | os.PathLike) else np.asarray(mask)
    overlay = _overlay_of(read_mask(source, opened, mask_zero == "ignore"), opened)
    earlier = read_rois_in(opened.path).overlay if opened.path else []
    kept = [roi for roi in earlier if marks.MASK not in roi.properties and not embedded.is_mask(roi, opened)]
    if len(kept) < len(earlier):
        say(f"The mask that {opened.name} had is replaced.")
    if kept:
        say(f"The {len(kept)} ROIs of {opened.name} stay, on top of the mask.")
    if output is not None:
        inputs = [path for path in (opened.path, source) if isinstance(path, Path)]
        with tiff_output(output, inputs, kept) as partial:
            write_tiff(partial, opened, overlay + kept)
    return overlay + kept


def extract(
    image: PathLike,
    output: PathLike | None = None,
    *,
    mask_zero: MaskZero = None,
    **options: Unpack[ImageOptions],
) -> NDArray[np.int32]:
    """The mask that is embedded in an image, with the values that `embed` was given."""
    check_options({"mask_zero": mask_zero}, AnnotationOptions)
    opened = open_image(image, **options)
    mask = _mask_in(read_rois_in(opened.path).overlay if opened.path else [], opened)
    values = mask.values
    if mask_zero == "ignore":
        values = np.where(mask.ignore, 0, values + 1)
    elif mask.ignore.any():
        say(f"{mask.ignore.sum()} ignored pixels become background. --mask-zero ignore keeps them apart.")
    if output is not None:
        with tiff_output(output, [image]) as partial:
            write_labels(partial, values, opened)
    return opened.in_label_axes(values)


def _overlay_of(mask: Mask, image: Image) -> list[Roi]:
    if len(mask.present) <= embedded.MOST_VALUES:
        return list(embedded.mask_rois(mask, image))
    # ImageJ keeps only 8 bits of an image ROI, which then holds just ignore and background.
    say(f"The mask has {len(mask.present)} values, so its objects are embedded as outlines.")
    present = np.array([0, *mask.present])
    ranks = np.searchsorted(present, mask.values).astype(np.int32)
    objects = objects_of(Labels(ranks, np.arange(len(present), dtype=np.int32), mask.ignore))
    names = [f"#{present[found.class_index]}" for found in objects]
    traced = outline([found._replace(class_index=1) for found in objects], names, image, dims=2)
    ground = embedded.mask_rois(replace(mask, values=np.zeros_like(mask.values)), image)
    return [*ground, *(replace(roi, properties={marks.MASK: "object"}) for roi in traced)]


def _mask_in(overlay: list[Roi], image: Image) -> Mask:
    planes = [roi for roi in overlay if embedded.is_mask(roi, image)]
    if not planes:
        raise InputError(f"{image.name} has no embedded mask. To get labels from its ROIs, use rasterize.")
    mask = embedded.read_embedded(planes, image, doubt=say)
    named = [
        (roi, parse_name(roi.name).instance)
        for roi in overlay
        if roi.is_area and marks.MASK in roi.properties
    ]
    traced = [(roi, value) for roi, value in named if value is not None and value < 2**31]
    for (roi, value), patch in zip(traced, fill_all((roi for roi, _ in traced), image.grid[2:]), strict=True):
        if patch is not None:
            window, covered = (*one_plane(roi, image), *patch[0]), patch[1]
            mask.values[window][covered], mask.ignore[window][covered] = value, False
    if others := len(overlay) - len(planes) - len(traced):
        say(f"{others} other ROIs of {image.name} are left out. rasterize includes them.")
    return mask
