"""An image as the network sees it, in training and in prediction alike."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.unet.classic.rescaling import Rescaling
from unet_fiji_bridge.unet.classic.settings import Normalization, Preprocessing
from unet_fiji_bridge.unet.fields import Field, fields_of
from unet_fiji_bridge.values.image import Image


def network_inputs(
    image: Image, rescaling: Rescaling, settings: Preprocessing, fields: Sequence[Field] | None = None
) -> Iterator[NDArray[np.float32]]:
    """Each field, or each of `fields`, as (C, [Z,] Y, X), rescaled and then normalised."""
    said = False
    for frame, part in fields_of(image.grid, settings.dims) if fields is None else fields:
        pixels = np.array(image.pixels[frame, :, part], np.float32)
        if image.pixels.dtype.kind == "f" and _replace_non_finite(pixels) and not said:
            say(f"{image.name} has NaN or infinite pixels. They count as its darkest or brightest value.")
            said = True
        yield normalize(rescaling.linear(pixels, antialias=settings.antialias), settings.normalization)


def normalize(pixels: NDArray[np.float32], kind: Normalization) -> NDArray[np.float32]:
    """Normalise (C, [Z,] Y, X) over all channels together, as existing weights need.

    A field without contrast gives zeros.
    """
    match kind:
        case "none":
            return pixels
        case "min-max":
            offset = float(pixels.min())
            spread = float(pixels.max()) - offset
        case "standard":
            offset, spread = float(pixels.mean(dtype=np.float64)), float(pixels.std(dtype=np.float64))
        case "unit-norm":
            offset, spread = 0.0, float(np.sqrt(np.square(pixels, dtype=np.float64).sum(axis=0).max()))
    if not spread:
        return np.zeros_like(pixels)
    centred = pixels - np.float32(offset)
    centred /= np.float32(spread)
    return centred


def _replace_non_finite(pixels: NDArray[np.float32]) -> bool:
    """One NaN would otherwise spread over the whole field. Returns whether there was anything to replace."""
    finite = np.isfinite(pixels)
    if finite.all():
        return False
    values = pixels[finite] if finite.any() else np.zeros(1)
    np.nan_to_num(pixels, copy=False, nan=values.min(), neginf=values.min(), posinf=values.max())
    return True
