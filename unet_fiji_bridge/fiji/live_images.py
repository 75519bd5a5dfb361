"""An image with its ROIs, from whichever of pyimagej's three forms a script has."""

from typing import Any, NamedTuple

import numpy as np
import xarray
from jpype import JClass, JObject

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.image_plus import JavaObject, read_image_plus
from unet_fiji_bridge.imagej.calibration import Calibration
from unet_fiji_bridge.imagej.images import image_from
from unet_fiji_bridge.imagej.stored import StoredImage
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.image import Image

_NAMES_OF_AXIS = {
    "T": ("t", "time"),
    "C": ("c", "ch", "channel"),
    "Z": ("z", "pln"),
    "Y": ("y", "row"),
    "X": ("x", "col"),
}
_AXIS_OF_NAME = {name: axis for axis, names in _NAMES_OF_AXIS.items() for name in names}


class LiveImage(NamedTuple):
    image: Image
    overlay: JavaObject | None
    selection: JavaObject | None = None


def is_live(source: object) -> bool:
    return isinstance(source, JObject | xarray.DataArray)


def read_live(source: Any, axes: str | None = None) -> LiveImage:
    if isinstance(source, xarray.DataArray):
        return _read_xarray(source, axes)
    imp = _image_plus_of(source)
    return LiveImage(read_image_plus(imp, axes), imp.getOverlay(), imp.getRoi())


def _image_plus_of(source: Any) -> JavaObject:
    if isinstance(source, JObject):
        if isinstance(source, JClass("ij.ImagePlus")):
            return source
        if hasattr(source, "getImgPlus"):
            return _converted(source, "ij.ImagePlus")
    raise InputError(
        f"Give an ImagePlus, a Dataset or an xarray, not a {type(source).__name__}. "
        "The functions in unet_fiji_bridge itself take files and arrays."
    )


def _converted(source: JavaObject, class_name: str) -> JavaObject:
    """By the running gateway's own converters. They keep axes, units and ROIs, and pyimagej's do not."""
    context = JClass("ij.IJ").runPlugIn("org.scijava.Context", "")
    return context.service(JClass("org.scijava.convert.ConvertService")).convert(source, JClass(class_name))


def _read_xarray(array: xarray.DataArray, axes: str | None) -> LiveImage:
    name = str(array.name or "image")
    own_axes = "".join(_AXIS_OF_NAME.get(str(dim).lower(), "?") for dim in array.dims)
    if axes is None and not {*"YX"} <= {*own_axes}:
        raise InputError(
            f"{name} has the dimensions {array.dims}. Name them t, pln, row, col and ch, or give axes."
        )
    steps: dict[str, float] = {}
    units: dict[str, str] = {}
    for axis, dim in zip((axes or own_axes).upper(), array.dims, strict=False):
        along = array[dim]
        if along.size > 1 and along.dtype.kind in "fiu":
            steps[axis], units[axis] = abs(float(along[1] - along[0])), along.attrs.get("units", "")
    if steps.get("X", 1) != 1 and not units["X"]:
        say(f"{name}: an xarray from pyimagej has lost its unit of length. For sizes in µm, give pixel_size.")
    calibration = Calibration(
        (steps.get("Z"), steps.get("Y"), steps.get("X")),
        (units.get("Z", ""), units.get("Y", ""), units.get("X", "")),
        steps.get("T"),
        units.get("T") or "unit",
    )
    stored = StoredImage(np.asarray(array), own_axes, calibration=calibration)
    rois = array.attrs.get("rois")
    if rois is not None and not isinstance(rois, JClass("ij.gui.Overlay")):
        rois = _converted(rois, "ij.gui.Overlay")
    return LiveImage(image_from(stored, name, axes), rois)
