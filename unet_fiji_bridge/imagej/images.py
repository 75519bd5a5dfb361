"""An `Image` from any file or array that we read."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.axes import UNNAMED, axes_of_array, settle_axes, to_canonical
from unet_fiji_bridge.imagej.ome_zarr import is_zarr, read_zarr
from unet_fiji_bridge.imagej.stored import StoredImage, is_colour_index, reading
from unet_fiji_bridge.imagej.tiff_reading import TiffRois, read_tiff, read_tiff_rois, tiff_files
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.lazy import recoloured

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
IMAGE_SUFFIXES = (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg", ".bmp")


def read_image(path: Path, axes: str | None = None, on_demand: bool = False) -> Image:
    """Read a TIFF, OME-Zarr, PNG, JPEG or BMP.

    `axes` names the file's axes where it does not, or does so wrongly.
    With `on_demand`, the pixels of a large TIFF or OME-Zarr are a `LazyArray`.
    """
    return image_from(read_stored(path, on_demand), path.name, axes, path)


def read_stored(path: Path, on_demand: bool = False) -> StoredImage:
    if is_zarr(path):
        return read_zarr(path, on_demand)
    if path.suffix.lower() not in IMAGE_SUFFIXES:
        raise InputError(
            f"{path} is not a TIFF, PNG, JPEG or BMP image. Open it in Fiji and save it as TIFF."
        )
    return read_tiff(path, on_demand) if path.suffix.lower() in TIFF_SUFFIXES else _read_picture(path)


def files_of(path: Path) -> list[Path]:
    """Those that may hold the pixels of an image."""
    return tiff_files(path) if path.name.lower().endswith((".ome.tif", ".ome.tiff", ".ome.btf")) else [path]


def read_rois_in(path: Path) -> TiffRois:
    """The overlay and active selection of an image file. Only a TIFF can have them."""
    return read_tiff_rois(path) if path.suffix.lower() in TIFF_SUFFIXES else TiffRois([], [], {})


def stored_array(pixels: NDArray[Any]) -> StoredImage:
    axes = axes_of_array(pixels.shape)
    return StoredImage(pixels, axes, rgb=pixels.dtype == np.uint8 and "C" in axes and pixels.shape[-1] == 3)


def image_from(stored: StoredImage, name: str, axes: str | None = None, path: Path | None = None) -> Image:
    pixels = stored.pixels
    if pixels.ndim < 2 or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise InputError(f"{name} is not an image: it holds {pixels.dtype} values of shape {pixels.shape}.")
    axes = settle_axes(pixels.shape, stored.axes, axes, name)
    pixels, rgb, palette = to_canonical(pixels, axes), stored.rgb, stored.palette
    if pixels.dtype == np.bool_:
        pixels = recoloured(pixels, partial(np.multiply, np.uint8(255)))
    if palette is not None and stored.indexed_colour and pixels.shape[1] == 1:
        rgb = not (palette == palette[0]).all()
        colours = palette if rgb else palette[:1]
        pixels, palette = recoloured(pixels, partial(_looked_up, colours)), None
    calibration = stored.calibration
    return Image(
        pixels,
        name,
        calibration.voxel_size_um,
        calibration.frame_interval_s,
        {**stored.display, "calibration": calibration, "rgb": rgb, "palette": palette},
        axes.replace(UNNAMED, ""),
        path,
    )


def _looked_up(colours: NDArray[np.uint8], pixels: NDArray[Any]) -> NDArray[np.uint8]:
    return np.take(colours, pixels[:, 0], axis=1, mode="clip").swapaxes(0, 1)


def _read_picture(path: Path) -> StoredImage:
    import imagecodecs
    import PIL.Image

    with reading(path, "PNG, JPEG or BMP image"), PIL.Image.open(path) as picture:
        if picture.mode == "P":
            palette = np.array(picture.getpalette(), np.uint8).reshape(-1, 3).T
            return StoredImage(np.array(picture), "YX", False, palette, is_colour_index(palette))
        if len(picture.getbands()) == 1:
            return StoredImage(np.array(picture), "YX")
        # Pillow would cut 16-bit colour down to 8 bits.
        png = picture.format == "PNG"
        pixels = imagecodecs.png_decode(path.read_bytes()) if png else np.array(picture.convert("RGB"))
    if pixels.shape[-1] == 2:  # grey and alpha
        return StoredImage(pixels[..., 0], "YX")
    return StoredImage(pixels[..., :3], "YXC", rgb=True)
