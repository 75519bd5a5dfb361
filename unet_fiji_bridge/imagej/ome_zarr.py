"""OME-Zarr up to 0.5: the finest level of an image with its calibration, and results on its grid."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.axes import UNNAMED, axes_of_array
from unet_fiji_bridge.imagej.calibration import Calibration
from unet_fiji_bridge.imagej.on_demand import chunked_pixels
from unet_fiji_bridge.imagej.stored import CHECKSUM, StoredImage, reading
from unet_fiji_bridge.values.boxes import chunks_of, grown
from unet_fiji_bridge.values.image import Image, is_large

ZARR_SUFFIX = ".zarr"
_KIND = "readable OME-Zarr image"
# What most files of version 0.4 have, so every reader knows it.
_BLOSC: Any = {"id": "blosc", "cname": "lz4", "shuffle": 1}
_VALUES_AT_ONCE = 2**23


def is_zarr(path: Path) -> bool:
    """A folder that is one image. Those of a plate lie inside it, and have no suffix."""
    return path.is_dir() and any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def read_zarr(path: Path, on_demand: bool = False) -> StoredImage:
    import zarr

    with reading(path, _KIND):
        node = zarr.open(path.absolute(), mode="r")
        if isinstance(node, zarr.Array):
            level, axes, calibration = "", axes_of_array(node.shape), Calibration()
        else:
            level, scales = _image_in(node, path)
            axes, calibration = _geometry(scales)
        pixels = chunked_pixels(path, _KIND, partial(_open_array, level))
        if len(axes) != pixels.ndim:
            raise ValueError(f"it names {len(axes)} axes and has {pixels.ndim}")
        return StoredImage(
            pixels if on_demand and is_large(pixels.size) else np.asarray(pixels),
            axes,
            calibration=calibration,
            display={"zarr_format": node.metadata.zarr_format, CHECKSUM: node.attrs.get(CHECKSUM)},
        )


def write_zarr(folder: Path, pixels: NDArray[Any], like: Image, checksum: str | None = None) -> None:
    """Write (T, C, Z, Y, X) pixels on the grid of `like`, a box at a time. A `checksum` marks labels.

    The version is 0.4, which more programs read, unless `like` came from 0.5.
    """
    import zarr

    zarr_format = like.display.get("zarr_format", 2)
    steps = (like.frame_interval_s, None, *like.voxel_size_um)
    kinds = [("time", "second"), ("channel", ""), *[("space", "micrometer")] * 3]
    kept = [axis for axis, length in enumerate(pixels.shape) if length > 1 or axis > 2]
    names = ["tczyx"[axis] for axis in kept]
    scales: dict[str, Any] = {
        "axes": [
            {"name": name, "type": kinds[axis][0], **({"unit": kinds[axis][1]} if steps[axis] else {})}
            for name, axis in zip(names, kept, strict=True)
        ],
        "datasets": [
            {
                "path": "0",
                "coordinateTransformations": [{"type": "scale", "scale": [steps[a] or 1.0 for a in kept]}],
            }
        ],
    }
    version = {"version": "0.5" if zarr_format == 3 else "0.4"}
    attributes: dict[str, Any] = {"multiscales": [scales if zarr_format == 3 else scales | version]}
    if checksum:
        attributes["image-label"] = {} if zarr_format == 3 else version
    if zarr_format == 3:
        attributes = {"ome": version | attributes}

    chunk = (1, 1, 32, 256, 256) if pixels.shape[2] > 1 else (1, 1, 1, 1024, 1024)
    group = zarr.create_group(
        folder, zarr_format=zarr_format, attributes=attributes | ({CHECKSUM: checksum} if checksum else {})
    )
    array = group.create_array(
        "0",
        shape=[pixels.shape[axis] for axis in kept],
        chunks=tuple(min(chunk[axis], pixels.shape[axis]) for axis in kept),
        dtype=pixels.dtype,
        fill_value=0,
        chunk_key_encoding={"name": "default" if zarr_format == 3 else "v2", "separator": "/"},
        compressors="auto" if zarr_format == 3 else _BLOSC,
        dimension_names=names if zarr_format == 3 else None,
    )
    for box in chunks_of(pixels.shape, grown(chunk, pixels.shape, _VALUES_AT_ONCE)):
        values = pixels[box]
        array[tuple(box[axis] for axis in kept)] = values.reshape([values.shape[axis] for axis in kept])


@contextmanager
def _open_array(level: str, path: Path) -> Iterator[Any]:
    import zarr

    array = zarr.open_array(path, path=level, mode="r")
    # Zarr would run this codec, and with it any code in the file.
    codecs = [array.metadata.to_dict().get(key) for key in ("filters", "compressor", "codecs")]
    if "pickle" in json.dumps(codecs, default=str).lower():
        raise InputError(f"{path} holds Python objects and not pixels, so it is not opened.")
    yield array


def _image_in(group: Any, path: Path) -> tuple[str, Mapping[str, Any]]:
    """The place of the finest level, and the image's `multiscales` entry."""
    attributes = group.attrs.get("ome", group.attrs)
    if "multiscales" in attributes:
        scales = attributes["multiscales"][0]
        return f"{group.path}/{scales['datasets'][0]['path']}".lstrip("/"), scales
    if "bioformats2raw.layout" in attributes and "plate" not in attributes and "1" not in group:
        return _image_in(group["0"], path)
    example = path / ("A/1/0" if "plate" in attributes else "0")
    raise InputError(f"{path} holds several images, or none. Name the folder of one, such as {example}.")


def _geometry(scales: Mapping[str, Any]) -> tuple[str, Calibration]:
    # Version 0.3 only names its axes, and before that they were always these five.
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in scales.get("axes", "tczyx")]
    steps = np.ones(len(axes))
    for owner in (scales, scales["datasets"][0]):
        for transformation in owner.get("coordinateTransformations", ()):
            steps *= transformation.get("scale", 1)
    by_kind, letters = {"time": "T", "channel": "C"}, ""
    ome: dict[str, Any] = {}
    for axis, step in zip(axes, steps.tolist(), strict=True):
        letter = by_kind.get(axis.get("type", ""), axis["name"].upper())
        letters += letter if letter in {*"TCZYX"} else UNNAMED
        if axis.get("unit"):
            name = "TimeIncrement" if letter == "T" else f"PhysicalSize{letter}"
            ome |= {name: step, f"{name}Unit": axis["unit"]}
    if not {*"YX"} <= {*letters}:
        letters = f"{letters[:-2]}YX"
    return letters, Calibration.from_ome(ome)
