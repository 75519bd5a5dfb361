"""Between ImageJ's live objects and ours. Plain ImageJ is enough for this, and no gateway is needed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from jpype import JArray, JByte, JClass, JFloat, JShort
from numpy.typing import NDArray

from unet_fiji_bridge.imagej.calibration import Calibration
from unet_fiji_bridge.imagej.images import image_from
from unet_fiji_bridge.imagej.roi_records import decode_rois, encode_roi
from unet_fiji_bridge.imagej.stored import StoredImage, is_colour_index
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Roi

JavaObject = Any

# Java has only signed integers, and ImageJ means them as unsigned.
_TYPE_OF_DEPTH = {8: np.uint8, 16: np.uint16, 24: np.uint32, 32: np.float32}


def read_image_plus(imp: JavaObject, axes: str | None = None) -> Image:
    """Copied a plane at a time. `axes` renames those of T, Z, C, Y, X that are longer than 1."""
    width, height, channels, slices, frames = imp.getDimensions()
    stack, rgb = imp.getStack(), imp.getBitDepth() == 24
    pixels: NDArray[Any] = np.empty((stack.getSize(), height, width), _TYPE_OF_DEPTH[imp.getBitDepth()])
    for number, plane in enumerate(pixels, 1):
        plane[:] = np.frombuffer(memoryview(stack.getPixels(number)), plane.dtype).reshape(plane.shape)
    if rgb:
        pixels = np.stack([(pixels >> shift).astype(np.uint8) for shift in (16, 8, 0)], axis=1)
    elif imp.getCalibration().isSigned16Bit():
        pixels = (pixels ^ 0x8000).view(np.int16)
    sizes = {"T": frames, "Z": slices, "C": channels * (3 if rgb else 1)}
    sizes = {**{axis: size for axis, size in sizes.items() if size > 1}, "Y": height, "X": width}
    palette, own = _palette(imp), imp.getCalibration()
    stored = StoredImage(
        pixels.reshape(tuple(sizes.values())),
        "".join(sizes),
        rgb,
        palette,
        palette is not None and is_colour_index(palette),
        # As in its TIFFs, ImageJ has a z step of 1 where nobody has set one.
        Calibration(
            (None if own.pixelDepth == 1 else own.pixelDepth, own.pixelHeight, own.pixelWidth),
            (str(own.getZUnit()), str(own.getYUnit()), str(own.getXUnit())),
            own.frameInterval or None,
            str(own.getTimeUnit()),
        ),
        {"origin": (own.zOrigin, own.yOrigin, own.xOrigin)},
    )
    return image_from(stored, str(imp.getTitle()), axes)


def make_image_plus(title: str, pixels: NDArray[Any], like: Image) -> JavaObject:
    """From uint16 or float32 (T, C, Z, Y, X) on the grid of `like`, whose calibration it gets."""
    frames, channels, slices, height, width = pixels.shape
    stack = JClass("ij.ImageStack")(width, height)
    for frame, z, channel in np.ndindex(frames, slices, channels):
        plane = pixels[frame, channel, z].ravel()
        values = JArray(JShort)(plane.view(np.int16)) if plane.dtype == np.uint16 else JArray(JFloat)(plane)
        stack.addSlice(None, values)
    imp = JClass("ij.ImagePlus")(title, stack)
    imp.setDimensions(channels, slices, frames)
    imp.setOpenAsHyperStack(imp.getNDimensions() > 3)
    imp.setDisplayRange(0, max(float(pixels.max()), 1))

    given, own = Calibration.of(like), imp.getCalibration()
    own.pixelDepth, own.pixelHeight, own.pixelWidth = (size or 1.0 for size in given.sizes)
    for set_unit, unit in zip((own.setZUnit, own.setYUnit, own.setXUnit), given.units, strict=True):
        set_unit(unit or "pixel")
    own.frameInterval = given.interval or 0.0
    own.setTimeUnit(given.time_unit)
    own.zOrigin, own.yOrigin, own.xOrigin = like.whole.display.get("origin", (0.0, 0.0, 0.0))
    return imp


def read_rois(rois: Iterable[JavaObject], source: str) -> list[Roi]:
    """By way of the bytes that ImageJ would save, so that files and live images have one reader."""
    encoder = JClass("ij.io.RoiEncoder")
    return decode_rois((bytes(memoryview(encoder.saveAsByteArray(roi))) for roi in rois), source)


def make_overlay(rois: Sequence[Roi]) -> JavaObject:
    overlay, decoder = JClass("ij.gui.Overlay")(), JClass("ij.io.RoiDecoder")
    for roi in rois:
        overlay.add(decoder.openFromByteArray(JArray(JByte)(np.frombuffer(encode_roi(roi), np.int8))))
    return overlay


def make_table(rows: Sequence[Mapping[str, Any]]) -> JavaObject:
    table = JClass("ij.measure.ResultsTable")()
    for number, row in enumerate(rows):
        for name, value in row.items():
            table.setValue(name, number, value if isinstance(value, str) else float(value))
    return table


def _palette(imp: JavaObject) -> NDArray[np.uint8] | None:
    """Of an 8-bit colour picture."""
    if imp.getType() != imp.COLOR_256:
        return None
    table = imp.getProcessor().getLut().getBytes()
    return np.frombuffer(bytes(memoryview(table)), np.uint8).reshape(3, -1)
