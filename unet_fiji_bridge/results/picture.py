"""A picture of labels over their image, for a quick look without Fiji."""

from collections.abc import Sequence
from math import ceil, sqrt
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, replacing
from unet_fiji_bridge.imagej.stacks import is_rgb
from unet_fiji_bridge.results.outlines import class_colour
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import Example, Labels

_MOST_PLANES = 9
_PICTURE_WIDTH_PX = 1000
_GAP_PX = 6
_BRIGHTEST = 200  # below white, on which yellow outlines would vanish
_IGNORE_COLOUR = (235, 70, 70)


def draw_labels(
    image: Image, labels: Labels | None, frame: int = 0, z: int = 0, zoom: int = 1
) -> NDArray[np.uint8]:
    """One plane as (Y, X, 3), with outlines in class colours, crosses for points and hatched ignore."""

    def enlarged(plane: NDArray[Any]) -> NDArray[Any]:
        return plane.repeat(zoom, axis=0).repeat(zoom, axis=1)

    picture = enlarged(_stretched(image, frame, z))
    if labels is None:
        return picture
    colours = np.array(
        [tuple(class_colour(k).to_bytes(3)) for k in range(len(labels.class_names) + 1)], np.uint8
    )

    rows, columns = np.nonzero(enlarged(labels.ignore[frame, z]))
    hatch = (rows + columns) % 8 == 0
    picture[rows, columns] //= 2
    picture[rows[hatch], columns[hatch]] = _IGNORE_COLOUR

    instances = enlarged(labels.instances[frame, z])
    around = np.pad(instances, 1)
    neighbours = (around[:-2, 1:-1], around[2:, 1:-1], around[1:-1, :-2], around[1:-1, 2:])
    edge = (instances > 0) & np.any([other != instances for other in neighbours], axis=0)
    picture[edge] = colours[labels.instance_classes[instances[edge]]]

    points = labels.points
    here = (points.frames == frame) & (points.pixels[:, 0] == z)
    centres = ((points.positions_px[here, 1:] + 0.5) * zoom).astype(int)
    for (y, x), index in zip(centres, points.classes[here], strict=True):
        picture[max(y - 4, 0) : y + 5, x : x + 1] = picture[y : y + 1, max(x - 4, 0) : x + 5] = colours[index]
    return picture


def preview(examples: Sequence[Example]) -> NDArray[np.uint8]:
    """Up to nine planes, spread over those that have objects or points. Small images are enlarged."""
    planes = [(example, *plane) for example in examples for plane in _marked_planes(example.labels)]
    planes = planes or [(examples[0], 0, 0)]
    chosen = [
        planes[at] for at in np.unique(np.linspace(0, len(planes) - 1, _MOST_PLANES).round().astype(int))
    ]
    columns = ceil(sqrt(len(chosen)))
    side_px = max(_PICTURE_WIDTH_PX // columns, *(max(example.image.grid[2:]) for example, _, _ in chosen))
    return montage(
        [
            draw_labels(e.image, e.labels, frame, z, side_px // max(e.image.grid[2:]))
            for e, frame, z in chosen
        ],
        columns,
    )


def _marked_planes(labels: Labels) -> list[tuple[int, int]]:
    marked = np.asarray(labels.instances.any(axis=(2, 3)))
    marked[labels.points.frames, labels.points.pixels[:, 0]] = True
    return [(frame, z) for frame, z in np.argwhere(marked).tolist()]


def montage(pictures: Sequence[NDArray[np.uint8]], columns: int) -> NDArray[np.uint8]:
    """Pictures in rows, with white between them."""
    height, width = np.max([picture.shape[:2] for picture in pictures], axis=0) + _GAP_PX
    sheet = np.full(
        (ceil(len(pictures) / columns) * height - _GAP_PX, columns * width - _GAP_PX, 3), 255, np.uint8
    )
    for at, picture in enumerate(pictures):
        sheet[at // columns * height :, at % columns * width :][: len(picture), : picture.shape[1]] = picture
    return sheet


def save_picture(path: PathLike, picture: NDArray[np.uint8]) -> None:
    if Path(path).suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise InputError(f"Cannot write a picture to {path}. Give it a name that ends in .png or .jpg.")
    with replacing(path) as partial:
        PIL.Image.fromarray(picture).save(partial, compress_level=1)


def _stretched(image: Image, frame: int, z: int) -> NDArray[np.uint8]:
    """RGB as it is. Other channels are stretched and merged in grey, so that the outlines stand out."""
    channels = image.pixels[frame, :, z]
    if is_rgb(image):
        return np.array(np.moveaxis(channels, 0, -1))
    grey = np.zeros(channels.shape[1:], np.float32)
    for channel in channels.astype(np.float32):
        finite = channel[np.isfinite(channel)]
        low, high = np.percentile(finite, (0.1, 99.9)) if finite.size else (0, 0)
        if high > low:
            np.fmax(grey, np.clip((channel - low) / (high - low), 0, 1), out=grey)
    return np.stack([np.rint(grey * _BRIGHTEST).astype(np.uint8)] * 3, axis=-1)
