"""From the axes of a file or array to (T, C, Z, Y, X)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.lazy import view

UNNAMED = "?"
_MOST_CHANNELS = 8  # of an ImageJ composite
_MOST_SAMPLES = 4  # RGB and alpha


def axes_of_array(shape: tuple[int, ...]) -> str:
    """What the shape alone tells: the image plane is last, or next to last before a few colours."""
    coloured = len(shape) > 2 and shape[-1] <= _MOST_SAMPLES < min(shape[-3:-1])
    return ("YXC" if coloured else "YX").rjust(len(shape), UNNAMED)


def settle_axes(shape: tuple[int, ...], stored: str, given: str | None, name: str) -> str:
    """One of T, C, Z, Y, X for each axis. Unnamed axes of length one may stay unnamed."""
    if given is not None:
        axes = str(given).upper().replace("S", "C")
        if len(axes) != len(shape) or len(set(axes)) != len(axes) or not {*"YX"} <= {*axes} <= {*"TCZYX"}:
            raise InputError(
                f"--axes {given} does not fit {name}, whose shape is {shape}. "
                "Give one of the letters T, C, Z, Y, X for each axis, such as ZYX."
            )
        return axes
    unnamed = [at for at, axis in enumerate(stored) if axis == UNNAMED and shape[at] > 1]
    if not unnamed:
        return stored.replace(UNNAMED, "Z", 1) if "Z" not in stored else stored
    first = unnamed[0]
    if len(unnamed) > 1 or "Z" in stored or (shape[first] <= _MOST_CHANNELS and "C" not in stored):
        raise InputError(
            f"{name} has shape {shape} and does not say which axes are channels (C), slices (Z) or "
            f"time points (T). Name them in order with --axes, such as --axes {_example(stored)}."
        )
    say(f"{name}: its {shape[first]} planes are read as slices, as in ImageJ. For time points, use --axes.")
    return f"{stored[:first]}Z{stored[first + 1 :]}"


def to_canonical(pixels: NDArray[Any], axes: str) -> NDArray[Any]:
    """A view of `pixels` as (T, C, Z, Y, X)."""
    named = view(pixels, tuple(0 if axis == UNNAMED else slice(None) for axis in axes))
    axes = axes.replace(UNNAMED, "")
    missing = "".join(axis for axis in "TCZ" if axis not in axes)
    return named[(np.newaxis,) * len(missing)].transpose([(missing + axes).index(axis) for axis in "TCZYX"])


def _example(stored: str) -> str:
    free = [axis for axis in "TZC" if axis not in stored]
    letters = iter(free[-stored.count(UNNAMED) :])
    return "".join(next(letters, UNNAMED) if axis == UNNAMED else axis for axis in stored)
