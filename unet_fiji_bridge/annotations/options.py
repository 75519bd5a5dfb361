"""The options that every command which reads images or annotations shares."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from math import inf
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, TypedDict, TypeVar, get_args, get_origin

from unet_fiji_bridge.errors import InputError

_Options = TypeVar("_Options", bound=type)


def documented_with(*bases: type) -> Callable[[_Options], _Options]:
    """A TypedDict does not inherit its bases' docstrings, so this joins them to its own."""

    def join(options: _Options) -> _Options:
        texts = (inspect.cleandoc(each.__doc__ or "") for each in (options, *bases))
        options.__doc__ = "Options.\n\nArgs:" + "".join(text.partition("Args:")[2] for text in texts)
        return options

    return join


class ImageOptions(TypedDict, total=False):
    """How to read an image.

    Args:
        pixel_size: Pixel size in µm, instead of the file's: 0.65, or z,y,x such as 2,0.65,0.65.
        frame_interval: Seconds between frames, instead of the file's.
        axes: The order of the image's axes, such as ZYX, TYX or YXC, instead of the file's.
        channel: Use only this channel, counted from 1.
    """

    pixel_size: str | float | None
    frame_interval: float | None
    axes: str | None
    channel: int | None


@documented_with(ImageOptions)
class AnnotationOptions(ImageOptions, total=False):
    """How to read annotations.

    Args:
        rois: Use these, not the overlay: a ROI, label or CSV file, a folder of them, or "selection".
        dims: 2 if each slice stands alone, 3 if objects run through slices.
        labels_are: Whether ROI names and mask values tell classes apart, or only objects.
        mask_zero: What 0 means in a separate label file. With "ignore", 1 is the background.
        empty_planes: What a slice or frame without annotations is.
    """

    rois: str | Path | None
    dims: Literal[2, 3] | None
    labels_are: Literal["classes", "instances"] | None
    mask_zero: Literal["background", "ignore"] | None
    empty_planes: Literal["ignore", "background"] | None


def check_options(options: Mapping[str, Any], known: type) -> None:
    """Python does not check keyword arguments against a TypedDict, and a typo must not become a default."""
    for name, value in options.items():
        if name not in known.__annotations__:
            raise InputError(f"There is no option {name!r}. Choose from {', '.join(known.__annotations__)}.")
        kind = get_args(known.__annotations__[name])[0]
        if value is not None and get_origin(kind) is Literal and value not in get_args(kind):
            choices = " or ".join(map(str, get_args(kind)))
            raise InputError(f"--{name.replace('_', '-')} must be {choices}, not {value!r}.")
    if not isinstance(options.get("channel"), Integral | None):
        raise InputError(f"--channel must be a whole number, not {options['channel']!r}.")
    interval = options.get("frame_interval")
    if interval is not None and not (isinstance(interval, Real) and 0 < float(interval) < inf):
        raise InputError(f"--frame-interval must be a number of seconds above 0, not {interval!r}.")


def image_options(options: AnnotationOptions) -> ImageOptions:
    return {name: options.get(name) for name in ImageOptions.__annotations__}  # type: ignore[return-value]


def parse_pixel_size(given: str | float | Sequence[float]) -> tuple[float | None, float, float]:
    """(z, y, x) in µm from one number for y and x, or three. z is None where it was not given."""
    parts = given.split(",") if isinstance(given, str) else given if isinstance(given, Sequence) else [given]
    try:
        sizes = [float(part) for part in parts]
    except (TypeError, ValueError):
        sizes = []
    # Two numbers are refused because "1,5" is more often a decimal comma than y and x.
    if len(sizes) not in (1, 3) or not all(0 < size < inf for size in sizes):
        raise InputError(
            f"--pixel-size takes µm with a decimal point: 0.65, or z,y,x such as 2,0.65,0.65. Got {given}."
        )
    return (None, sizes[0], sizes[0]) if len(sizes) == 1 else (sizes[0], sizes[1], sizes[2])
