"""An image, read as the options say."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations.folders import existing, is_folder
from unet_fiji_bridge.annotations.options import ImageOptions, check_options, parse_pixel_size
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.imagej.images import image_from, read_image, stored_array
from unet_fiji_bridge.values.image import Image

ImageSource = PathLike | NDArray[Any] | Image


def open_image(source: ImageSource, on_demand: bool = False, /, **options: Unpack[ImageOptions]) -> Image:
    """`axes` applies to files and arrays. An `Image` has its axes already.

    With `on_demand`, a large file's pixels stay on disk, as a `LazyArray`.
    """
    check_options(options, ImageOptions)
    if isinstance(source, Image):
        image = source
    elif isinstance(source, str | os.PathLike):
        if is_folder(Path(source)):
            raise InputError(f"{source} is a folder. Name one image in it.")
        image = read_image(existing(source), options.get("axes"), on_demand)
    else:
        image = image_from(stored_array(np.asarray(source)), "the array", options.get("axes"))
    return _one_channel(_calibrated(image, options), options.get("channel"))


def _calibrated(image: Image, options: ImageOptions) -> Image:
    changes: dict[str, Any] = {}
    if (interval := options.get("frame_interval")) is not None:
        changes["frame_interval_s"] = float(interval)
    if (size := options.get("pixel_size")) is not None:
        z, y, x = parse_pixel_size(size)
        changes["voxel_size_um"] = (z or image.voxel_size_um[0], y, x)
    elif (
        image.voxel_size_um[2] is None
        and (stored := image.display.get("calibration"))
        and stored.unknown_unit
    ):
        raise InputError(
            f"{image.name} is calibrated in {stored.unknown_unit!r}, which is not a known unit of length. "
            "Correct it in Fiji under Image > Properties, or give --pixel-size in µm."
        )
    return replace(image, **changes, chosen_from=image.chosen_from and replace(image.chosen_from, **changes))


def _one_channel(image: Image, channel: int | None) -> Image:
    if channel is None:
        return image
    whole = image.whole
    if not 1 <= channel <= whole.channels:
        raise InputError(
            f"{image.name} has no channel {channel}. Choose --channel from 1 to {whole.channels}."
        )
    if whole.channels == 1:
        return whole
    display = {"calibration": whole.display.get("calibration")} if "calibration" in whole.display else {}
    return replace(whole, pixels=whole.pixels[:, channel - 1 : channel], display=display, chosen_from=whole)
