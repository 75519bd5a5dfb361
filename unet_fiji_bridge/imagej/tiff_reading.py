"""Pixels, calibration and ROI records from a TIFF."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from operator import add
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.axes import UNNAMED, axes_of_array
from unet_fiji_bridge.imagej.calibration import DESCRIPTION_KEYS, Calibration
from unet_fiji_bridge.imagej.on_demand import chunked_pixels, plain_pixels
from unet_fiji_bridge.imagej.roi_records import decode_rois
from unet_fiji_bridge.imagej.stored import CHECKSUM, StoredImage, is_colour_index, reading
from unet_fiji_bridge.values.boxes import Box
from unet_fiji_bridge.values.image import is_large
from unet_fiji_bridge.values.lazy import lazy_array, view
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


def read_tiff(path: Path, on_demand: bool = False) -> StoredImage:
    """With `on_demand`, the pixels of a large image are a `LazyArray`."""
    with _opened(path) as tiff:
        pixels, axes = _pixels(tiff, path, on_demand)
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
            before = [slice(None)] * axes.index("S")
            colours, alpha = (view(pixels, (*before, part)) for part in (slice(3), slice(3, None)))
            pixels = pixels if from_array and np.ptp(np.asarray(alpha)) else colours
        elif "S" in axes and not from_array and page.samplesperpixel == 2 and any(page.extrasamples):
            pixels = view(pixels, (*[slice(None)] * axes.index("S"), slice(1)))  # grey, without its alpha
        palette = _palette(page.colormap)
        indexed = pixels.dtype == np.uint8 and bool(description.get("8bitcolor", not description))
        return StoredImage(
            pixels,
            "".join(axis if axis in "TCZYX" else UNNAMED for axis in axes.replace("S", "C")),
            rgb,
            palette,
            indexed and palette is not None and is_colour_index(palette),
            _calibration(tiff),
            {**display, "inverted": inverted, CHECKSUM: _checksum(tiff)},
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


def tiff_files(path: Path) -> list[Path]:
    """An OME-TIFF may keep its planes in other files beside it."""
    with _opened(path) as tiff:
        named = ElementTree.fromstring(tiff.ome_metadata or "<none/>").iterfind(".//{*}UUID[@FileName]")
        return sorted({path, *(path.parent / each.attrib["FileName"] for each in named)})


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


def _pixels(tiff: tifffile.TiffFile, path: Path, on_demand: bool) -> tuple[NDArray[Any], str]:
    series = tiff.series[0]
    alike = [other for other in tiff.series if other.shape == series.shape]
    if len(alike) > 1:
        if series.axes != "YX" or tiff.is_ome:
            raise InputError(
                f"{path.name} holds {len(alike)} separate images. "
                "Open it in Fiji with Bio-Formats and save each one as its own TIFF."
            )
        if on_demand and is_large(len(alike) * series.size):
            planes = [_on_demand(tiff, plane, path) for plane in alike]
            return lazy_array(partial(_stacked, planes), (len(planes), *series.shape), series.dtype), "IYX"
        return np.stack([plane.asarray() for plane in alike]), "IYX"
    if on_demand and is_large(series.size):
        return _on_demand(tiff, series, path), series.axes
    if series.nbytes >= MAPPED_FROM_BYTES and series.dataoffset is not None:
        return np.memmap(path, _stored_type(tiff, series), "r", series.dataoffset, series.shape), series.axes
    return series.asarray(), series.axes


def _on_demand(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries, path: Path) -> NDArray[Any]:
    if series.dataoffset is not None:
        end = series.dataoffset + series.nbytes
    else:
        pages = (page for page in series if page is not None and page.parent is tiff)
        end = max((max(map(add, page.dataoffsets, page.databytecounts)) for page in pages), default=0)
    # Or this would come to light only hours into the work.
    if end > tiff.filehandle.size:
        raise ValueError("it is cut short")
    if series.dataoffset is not None:
        return plain_pixels(path, _stored_type(tiff, series), series.dataoffset, series.shape)
    return chunked_pixels(path, "TIFF", partial(_as_zarr, tiff.series.index(series)))


@contextmanager
def _as_zarr(series: int, path: Path) -> Iterator[Any]:
    import zarr

    with tifffile.TiffFile(path) as tiff, tiff.series[series].aszarr(level=0) as store:
        yield zarr.open_array(store, mode="r")


def _stacked(planes: list[NDArray[Any]], box: Box) -> NDArray[Any]:
    return np.stack([plane[box[1:]] for plane in planes[box[0]]])


def _stored_type(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> np.dtype[Any]:
    return np.dtype(tiff.byteorder + series.dtype.char)


def _checksum(tiff: tifffile.TiffFile) -> str | None:
    """Among ImageJ's properties, or where a file without them names the program that wrote it."""
    if isinstance(properties := (tiff.imagej_metadata or {}).get("Properties"), dict):
        return properties.get(CHECKSUM)
    program, _, checksum = tiff.pages.first.software.partition(" ")
    return checksum if program == CHECKSUM else None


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
