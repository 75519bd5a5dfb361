"""Small annotated files for tests, written without the product's own TIFF writer."""

import imageio.v3 as iio
import numpy as np
import tifffile

from unet_fiji_bridge.imagej.roi_records import encode_roi
from unet_fiji_bridge.values.roi import Kind, Roi


def box(name=None, x=2, y=2, width=4, height=3, **fields):
    return Roi(Kind.RECTANGLE, box=(x, y, width, height), name=name, **fields)


def dots(name, *xy, **fields):
    fields = {
        key: np.array(value, np.int32) if key.startswith("point_") else value for key, value in fields.items()
    }
    return Roi(Kind.POINTS, np.array(xy, np.float32), name=name, **fields)


def annotated(path, overlay=(), axes="YX", planes=(), selection=None, **description):
    """A blank ImageJ TIFF of 20 x 30 pixels. `planes` are the lengths of the axes before Y and X."""
    if overlay:
        description["Overlays"] = [encode_roi(roi) for roi in overlay]
    if selection:
        description["ROI"] = encode_roi(selection)
    path.parent.mkdir(parents=True, exist_ok=True)
    resolution = description.pop("resolution", None)
    pixels = np.zeros((*planes, 20, 30), np.uint8)
    tifffile.imwrite(path, pixels, imagej=True, resolution=resolution, metadata={"axes": axes, **description})
    return path


def picture(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    iio.imwrite(path, pixels, extension=path.suffix.lower())
    return path


def squares(*values, dtype=np.uint8):
    """20 x 30 pixels with a separate 3 x 3 square for each value."""
    labels = np.zeros((20, 30), dtype)
    for at, value in enumerate(values):
        row, column = divmod(at, 6)
        labels[1 + 5 * row : 4 + 5 * row, 1 + 5 * column : 4 + 5 * column] = value
    return labels


def saved_again(ij, path):
    """The file after ImageJ has opened and saved it."""
    copy = path.with_name(f"again-{path.name}")
    assert ij.io.FileSaver(ij.IJ.openImage(str(path))).saveAsTiff(str(copy))
    return copy


def class_of_each(labels):
    return [labels.class_names[index - 1] for index in labels.instance_classes[1:]]
