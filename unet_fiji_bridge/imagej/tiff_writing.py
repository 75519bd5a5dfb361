"""TIFFs that ImageJ opens as it opened the input."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from unet_fiji_bridge.imagej.calibration import Calibration
from unet_fiji_bridge.imagej.roi_records import encode_roi
from unet_fiji_bridge.imagej.stacks import is_hyperstack, is_rgb
from unet_fiji_bridge.imagej.stored import CHECKSUM
from unet_fiji_bridge.values.boxes import chunks_of
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.lazy import channels_in, reading_boxes
from unet_fiji_bridge.values.roi import Roi

ONE_DIRECTORY_FROM_BYTES = 2**32 - 2**28
"""Offsets in a TIFF end at 4 GB. Beyond that ImageJ expects the planes after a single directory."""
_TILE_PX = 512
_IN_BINARY_TAG = ("Info", "Labels", "Ranges", "LUTs", "Properties")


def write_tiff(
    file: Path | IO[bytes],
    image: Image,
    overlay: Sequence[Roi] = (),
    properties: Mapping[str, str] | None = None,
) -> None:
    """Write the pixels with their calibration and display settings. `properties` join the image's own."""
    pixel_type, rgb = _imagej_type(image.pixels), is_rgb(image)
    pixels = image.pixels.transpose((0, 2, 3, 4, 1) if rgb else (0, 2, 1, 3, 4))  # ImageJ's order
    # With several channels, the colours are among the LUTs instead.
    palette = image.display.get("palette") if image.channels == 1 and pixel_type != np.int16 else None
    if palette is not None:
        palette = np.pad(palette, ((0, 0), (0, 256 - palette.shape[1]))).astype(np.uint16) * 257
    grey = "miniswhite" if image.display.get("inverted") else "minisblack"

    calibration, resolution = Calibration.of(image).to_imagej()
    metadata: dict[str, Any] = {
        key: _escaped(value) if isinstance(value, str) and key not in _IN_BINARY_TAG else value
        for key, value in {**image.display.get("imagej", {}), **calibration}.items()
    }
    if properties:
        metadata["Properties"] = {**metadata.get("Properties", {}), **properties}
    if overlay:
        metadata["Overlays"] = [encode_roi(roi) for roi in overlay]

    def planes() -> Iterator[NDArray[Any]]:
        for index in np.ndindex(pixels.shape[: 2 if rgb else 3]):
            yield np.ascontiguousarray(pixels[index], pixel_type)

    with tifffile.TiffWriter(file, imagej=True, bigtiff=False) as writer:
        writer.write(
            planes(),
            # Without an axis for samples, tifffile would take a width of 1 for it.
            shape=pixels.shape if rgb else (*pixels.shape, 1),
            dtype=pixel_type,
            photometric="rgb" if rgb else grey,
            colormap=palette,
            resolution=resolution,
            truncate=pixels.size * pixel_type.itemsize >= ONE_DIRECTORY_FROM_BYTES,
            metadata={**metadata, "axes": "TZYXS" if rgb else "TZCYXS", "hyperstack": is_hyperstack(image)},
        )


def write_labels(file: Path, labels: NDArray[Any], like: Image) -> None:
    """Write a (T, Z, Y, X) label image with the calibration of `like`."""
    highest = int(labels.max())
    write_derived(file, labels.astype(label_type(highest))[:, np.newaxis], like, min=0, max=max(highest, 1))


def label_type(highest: int, for_imagej: bool = True) -> type:
    """ImageJ has no 32-bit integers, but float32 is exact up to 16 million."""
    return np.uint16 if highest < 2**16 else np.float32 if for_imagej else np.uint32


def write_derived(file: Path, pixels: NDArray[Any], like: Image, **description: Any) -> None:
    """Write other (T, C, Z, Y, X) pixels on the grid of `like`."""
    display = {"calibration": Calibration.of(like), "imagej": description}
    write_tiff(file, replace(like, pixels=pixels, display=display))


def write_big_tiff(file: Path, pixels: NDArray[Any], like: Image, checksum: str | None = None) -> None:
    """Write (T, C, Z, Y, X) pixels on the grid of `like` as a tiled OME-TIFF, a row of tiles at a time."""
    sizes = {f"PhysicalSize{axis}": size for axis, size in zip("ZYX", like.voxel_size_um, strict=True)}
    known = {key: value for key, value in {**sizes, "TimeIncrement": like.frame_interval_s}.items() if value}

    def tiles() -> Iterator[NDArray[Any]]:
        for box in chunks_of(pixels.shape, (1, 1, 1, _TILE_PX, pixels.shape[-1])):
            yield from np.split(pixels[box][0, 0, 0], range(_TILE_PX, pixels.shape[-1], _TILE_PX), axis=1)

    with tifffile.TiffWriter(file, bigtiff=True, ome=True) as writer:
        writer.write(
            tiles(),
            shape=pixels.shape,
            dtype=pixels.dtype,
            photometric="minisblack",
            tile=(_TILE_PX, _TILE_PX),
            compression="zlib",
            compressionargs={"level": 1},
            buffersize=2**25,
            maxworkers=4,
            software=f"{CHECKSUM} {checksum}" if checksum else None,
            metadata={"axes": "TCZYX", **known},
        )


def _imagej_type(pixels: NDArray[Any]) -> np.dtype[Any]:
    """The pixels' own type if ImageJ has it, and otherwise the smallest of its types that holds them."""
    own = pixels.dtype.newbyteorder("=")
    if own in (np.uint8, np.uint16, np.int16, np.float32):
        return own
    if own.kind != "f":
        parts = (channels_in(pixels, box) for box in reading_boxes(pixels))
        ends = [int(end) for part in parts for end in (part.min(), part.max())]
        lowest, highest = min(ends), max(ends)
        for candidate in (np.dtype(np.uint16), np.dtype(np.int16)):
            if np.iinfo(candidate).min <= lowest and highest <= np.iinfo(candidate).max:
                return candidate
    return np.dtype(np.float32)


def _escaped(text: str) -> str:
    """The description is ASCII, read as Java properties."""
    return re.sub(r"[^ -~]", lambda character: f"\\u{ord(character[0]):04X}", text)
