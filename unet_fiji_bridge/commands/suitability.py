"""Giving a model an image with the channels and slices that it was trained on."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.commands.methods import Predictor
from unet_fiji_bridge.commands.models import GENERAL
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.stacks import is_rgb
from unet_fiji_bridge.reporting import counted, say
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.lazy import channels_in, reading_boxes, recoloured
from unet_fiji_bridge.values.model import Model


def predict(predictor: Predictor, image: Image) -> Result | Detections:
    return predictor(suited_to(predictor.model, image))


def suited_to(model: Model, image: Image) -> Image:
    if model.dims == 3 and image.grid[1] == 1:
        way_out = (
            "If its frames are slices, give --axes." if image.grid[0] > 1 else "Use a z-stack or a 2D model."
        )
        raise InputError(f"{image.name} has one slice, but the model {model.name} is 3D. {way_out}")
    is_colour = image.display.get("rgb") and image.channels == 3
    if model.name == GENERAL and is_colour and not is_grey(image):
        say(f"{image.name} is in colour, and its grey value is used. --channel chooses one colour instead.")
        return replace(image, pixels=recoloured(image.pixels, _grey_value), chosen_from=image.whole)
    return with_channels(image, model.channels, f"the model {model.name} was trained on")


def with_channels(image: Image, count: int, wanted_by: str) -> Image:
    if image.channels == count:
        return image
    if count == 1 and is_grey(image):
        return replace(image, pixels=image.pixels[:, :1], chosen_from=image.whole)
    way_out = (
        "Choose one with --channel."
        if count == 1
        else "Give images with the same channels, in the same order."
    )
    raise InputError(
        f"{image.name} has {counted(image.channels, 'channel')}, but {wanted_by} {count}. {way_out}"
    )


def is_grey(image: Image) -> bool:
    """Grey images are often saved as RGB."""
    parts = (channels_in(image.pixels, box) for box in reading_boxes(image.pixels))
    return is_rgb(image) and all((part[:, 1:] == part[:, :1]).all() for part in parts)


def _grey_value(colours: NDArray[Any]) -> NDArray[np.float32]:
    """The plain mean, as ImageJ converts RGB."""
    return np.asarray(colours.mean(axis=1, dtype=np.float32, keepdims=True))
