"""Pixels, calibration and ROI records from a TIFF."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.axes import UNNAMED, axes_of_array
from unet_fiji_bridge.imagej.calibration import DESCRIPTION_KEYS, Calibration
from unet_fiji_bridge.imagej.roi_records import decode_rois
from unet_fiji_bridge.imagej.stored import StoredImage, is_colour_index, reading
from unet_fiji_bridge.values.roi import Roi

MAPPED_FROM_BYTES = 64 * 2**20
_RESOLUTION_UNITS = {tifffile.RESUNIT.INCH: "inch", tifffile.RESUNIT.CENTIMETER: "cm", 4: "mm", 5: "micron"}
_NOT_DISPLAY = {
    *("ImageJ", "SCIFIO", "images", "channels", "slices", "frames", "hyperstack", "axes", "8bitcolor"),
    *("Overlays", "ROI", "Plot", *DESCRIPTION_KEYS),
}


class TiffRois(NamedTuple):
    overlay: list[Roi]
    selection: list[Roi]
    """The active selection, if there was one when the image was saved."""
    properties: dict[str, str]
    """The image's own properties, which ImageJ keeps when it saves."""


def read_tiff(path: Path) -> StoredImage:
    with _opened(path) as tiff:
        pixels, axes = _pixels(tiff, path)
        page = tiff.pages.first
        description = tiff.imagej_metadata or {}
        display = {"imagej": {key: value for key, value in description.items() if key not in _NOT_DISPLAY}}
        inverted = page.photometric == tifffile.PHOTOMETRIC.MINISWHITE
        rgb = page.photometric in (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR) and "S" in axes
        if "S" in axes and "C" in axes:
            raise InputError(
                f"{path.name} has several RGB channels. Split the channels in Fiji and save one."
            )
        shaped = tiff.shaped_metadata
        from_array = bool(shaped and "axes" not in shaped[0])
        if from_array and "S" in axes:
            # tifffile stores any array with three or four planes as RGB, so here that means nothing.
            axes = axes_of_array(pixels.shape).replace("C", "S")
            rgb = rgb and "S" in axes
        if rgb and any(page.extrasamples):
            colours, alpha = np.split(pixels, [3], axes.index("S"))
            pixels = pixels if from_array and np.ptp(alpha) else colours
        palette = _palette(page.colormap)
        indexed = pixels.dtype == np.uint8 and bool(description.get("8bitcolor", not description))
        return StoredImage(
            pixels,
            "".join(axis if axis in "TCZYX" else UNNAMED for axis in axes.replace("S", "C")),
            rgb,
            palette,
            indexed and palette is not None and is_colour_index(palette),
            _calibration(tiff),
            {**display, "inverted": inverted},
        )


def read_tiff_rois(path: Path) -> TiffRois:
    with _opened(path) as tiff:
        description = tiff.imagej_metadata or {}
    properties = description.get("Properties")
    overlay, selection = (description.get(key, []) for key in ("Overlays", "ROI"))
    return TiffRois(
        # tifffile gives a lone record without its list.
        decode_rois([overlay] if isinstance(overlay, bytes) else overlay, path.name),
        decode_rois([selection] if isinstance(selection, bytes) else selection, path.name),
        properties if isinstance(properties, dict) else {},
    )


@contextmanager
def _opened(path: Path) -> Iterator[tifffile.TiffFile]:
    """tifffile only logs that a file is cut short, and then reads the part that is left."""
    faults: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            faults.append(record.getMessage())
        return False

    tifffile.logger().addFilter(keep)
    try:
        with reading(path, "TIFF"), tifffile.TiffFile(path) as tiff:
            yield tiff
            # Cameras write odd private tags, but a bad tag in ImageJ's own file may be the overlay.
            if serious := [fault for fault in faults if tiff.is_imagej or "TiffTag" not in fault]:
                raise ValueError(serious[0].rpartition("> ")[2])
    finally:
        tifffile.logger().removeFilter(keep)


def _pixels(tiff: tifffile.TiffFile, path: Path) -> tuple[NDArray[Any], str]:
    series = tiff.series[0]
    alike = [other for other in tiff.series if other.shape == series.shape]
    if len(alike) > 1:
        if series.axes != "YX" or tiff.is_ome:
            raise InputError(
                f"{path.name} holds {len(alike)} separate images. "
                "Open it in Fiji with Bio-Formats and save each one as its own TIFF."
            )
        return np.stack([plane.asarray() for plane in alike]), "IYX"
    if series.nbytes >= MAPPED_FROM_BYTES and series.dataoffset is not None:
        stored_type = np.dtype(tiff.byteorder + series.dtype.char)
        return np.memmap(path, stored_type, "r", series.dataoffset, series.shape), series.axes
    return series.asarray(), series.axes


def _palette(colormap: NDArray[Any] | None) -> NDArray[np.uint8] | None:
    if colormap is None or colormap.shape[1] > 256:
        return None
    return (colormap >> 8 if colormap.max() > 255 else colormap).astype(np.uint8)


def _calibration(tiff: tifffile.TiffFile) -> Calibration:
    if (
        tiff.is_ome
        and (pixels := ElementTree.fromstring(tiff.ome_metadata or "").find(".//{*}Pixels")) is not None
    ):
        return Calibration.from_ome(pixels.attrib)
    page = tiff.pages.first
    if "XResolution" not in page.tags:
        return Calibration.from_imagej(tiff.imagej_metadata or {}, (0, 0))
    description = {"unit": _RESOLUTION_UNITS.get(page.resolutionunit, "")}
    # Bio-Formats exports pixels per cm under an ImageJ description that says "um".
    if tiff.imagej_metadata and (description["unit"], tiff.imagej_metadata.get("unit")) == ("cm", "um"):
        x, y = page.resolution
        return Calibration.from_imagej(tiff.imagej_metadata, (x / 1e4, y / 1e4))
    return Calibration.from_imagej(tiff.imagej_metadata or description, page.resolution)
