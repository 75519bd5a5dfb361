"""Turn annotations into a label image."""

from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations.notes import mention
from unet_fiji_bridge.annotations.options import AnnotationOptions
from unet_fiji_bridge.annotations.sources import Source, read_example
from unet_fiji_bridge.commands.tiff_output import tiff_output
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.imagej.tiff_writing import write_labels


def rasterize(
    image: Source, output: PathLike | None = None, **options: Unpack[AnnotationOptions]
) -> NDArray[np.int32]:
    """Instance labels in the image's shape: 0 for none, and ids in painting order. A point is one pixel."""
    example = read_example(image, doubt=mention, **options)
    labels, points = example.labels, example.labels.points
    instances = labels.instances
    instances[points.frames, *points.pixels.T] = len(labels.instance_classes) + np.arange(len(points))
    if output is not None:
        with tiff_output(output, example.files) as partial:
            write_labels(partial, instances, example.image)
    return example.image.in_label_axes(instances)
