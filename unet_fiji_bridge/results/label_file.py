"""The label image of a result, in the format that suits its size. Only an untouched one may be replaced."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.images import read_image
from unet_fiji_bridge.imagej.ome_zarr import ZARR_SUFFIX, is_zarr, write_zarr
from unet_fiji_bridge.imagej.stored import CHECKSUM
from unet_fiji_bridge.imagej.tiff_writing import label_type, write_big_tiff, write_derived
from unet_fiji_bridge.results.saving import not_replaced
from unet_fiji_bridge.values.boxes import Box, shape_of
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labelling import Labelling
from unet_fiji_bridge.values.lazy import channels_in, lazy_array, reading_boxes
from unet_fiji_bridge.values.runs import Runs

LabelsFormat = Literal["tiff", "zarr"]


def format_like(source: Path | None) -> LabelsFormat:
    return "zarr" if source and is_zarr(source) else "tiff"


def write_label_image(path: Path, labelling: Labelling, like: Image, for_imagej: bool) -> None:
    dtype = label_type(len(labelling), for_imagej and path.suffix != ZARR_SUFFIX)
    pixels = lazy_array(partial(_painted, labelling, dtype), like.grid, dtype)[:, np.newaxis]
    checksum = _text(sum(runs.checksum() for runs in labelling.runs.batches()))
    write_map(path, pixels, like, for_imagej, max(len(labelling), 1), checksum)


def write_map(
    path: Path,
    pixels: NDArray[Any],
    like: Image,
    for_imagej: bool,
    highest: int = 1,
    checksum: str | None = None,
) -> None:
    """(T, C, Z, Y, X) values from 0 to `highest` on the grid of `like`."""
    if path.suffix == ZARR_SUFFIX:
        write_zarr(path, pixels, like, checksum)
    elif for_imagej:
        marks = {"Properties": {CHECKSUM: checksum}} if checksum else {}
        write_derived(path, pixels, like, min=0, max=highest, **marks)
    else:
        write_big_tiff(path, pixels, like, checksum)


def refuse_losing_labels(path: Path) -> None:
    """Stop if there is a file at `path`, unless it is a result whose pixels nobody has changed."""
    if not path.exists():
        return
    try:
        image = read_image(path, on_demand=True)
        checksum = image.display.get(CHECKSUM)
        unchanged = checksum and image.channels == 1 and checksum == _checksum_of(image)
    except InputError as error:
        raise not_replaced(path, "exists and cannot be read") from error
    if not unchanged:
        raise not_replaced(
            path, "has been edited" if checksum else "has been edited, or is not a result of unet-fiji"
        )


def _checksum_of(labels: Image) -> str:
    with np.errstate(invalid="ignore"):
        parts = (
            Runs.of(channels_in(labels.pixels, box)).placed(box, labels.grid)
            for box in reading_boxes(labels.pixels)
        )
        return _text(sum(runs.checksum() for runs in parts))


def _text(checksum: int) -> str:
    return f"{checksum % 2**64:016x}"


def _painted(labelling: Labelling, dtype: type, box: Box) -> NDArray[Any]:
    runs = labelling.runs.within(box, labelling.grid)
    return runs.painted(shape_of(box), dtype)
