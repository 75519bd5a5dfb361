"""Between a list of objects and a label image."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.values.labelling import Labelling
from unet_fiji_bridge.values.labels import Labels
from unet_fiji_bridge.values.objects import FoundObject


def objects_of(labels: Labels) -> list[FoundObject]:
    """Every instance that has pixels, frame by frame in the order of their ids."""
    from scipy.ndimage import find_objects

    classes = labels.instance_classes.tolist()
    return [
        FoundObject(frame, (box[0].start, box[1].start, box[2].start), volume[box] == value, classes[value])
        for frame, volume in enumerate(labels.instances)
        for value, box in enumerate(find_objects(volume), 1)
        if box is not None
    ]


def paint_objects(objects: Sequence[FoundObject], grid: tuple[int, int, int, int]) -> NDArray[np.int32]:
    """(T, Z, Y, X), where object n has the value n."""
    return Labelling.of(objects, grid).painted()
