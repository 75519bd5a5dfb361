"""An image as its file has it, before any meaning is given to axes or colours."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.calibration import Calibration

CHECKSUM = "unet-fiji-checksum"
"""The property of a result's file, and the entry in `display`, by which we know that it is unchanged."""


@dataclass(frozen=True, eq=False)
class StoredImage:
    pixels: NDArray[Any]
    axes: str
    """T, C, Z, Y, X, or `axes.UNNAMED` where the file does not say."""
    rgb: bool = False
    """Whether C holds red, green and blue."""
    palette: NDArray[np.uint8] | None = None
    """(3, up to 256): the colour of each 8-bit value, or of each step of the display range."""
    indexed_colour: bool = False
    """Whether the values only pick colours from the palette, and are not intensities."""
    calibration: Calibration = field(default_factory=Calibration)
    display: Mapping[str, Any] = field(default_factory=dict)


def is_colour_index(palette: NDArray[np.uint8]) -> bool:
    """A lookup table for intensities changes smoothly; the palette of a colour picture jumps about."""
    steps = np.abs(np.diff(palette.astype(int))).max(axis=0, initial=0)
    return palette.shape[1] < 256 or bool(steps.mean() > 12) or bool((steps == 0).mean() > 0.5)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Decoders raise almost any exception on a damaged file. Turn it into one message."""
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except MemoryError as error:
        raise InputError(
            f"{path} is damaged, or too large for memory. Save it in tiles, or without compression."
        ) from error
    except Exception as error:
        raise InputError(
            f"{path} is damaged, or is not a {kind} ({error}). Copy it again, or save it from Fiji as TIFF."
        ) from error
