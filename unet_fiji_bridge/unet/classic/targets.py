"""What the paper's network is trained towards: classes with ridges between objects, and their weights."""

from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unet_fiji_bridge.unet.classic.label_maps import LabelMaps
from unet_fiji_bridge.unet.classic.rescaling import Rescaling
from unet_fiji_bridge.unet.classic.settings import TargetSettings
from unet_fiji_bridge.unet.classic.weights import add_class_weights
from unet_fiji_bridge.unet.fields import Field
from unet_fiji_bridge.values.labels import Labels

_HERE = {-1: slice(1, None), 0: slice(None), 1: slice(-1)}


class Targets(NamedTuple):
    """Each is ([Z,] Y, X) on the model's grid."""

    classes: NDArray[np.int32]
    """0 for background, ridges and ignored pixels."""
    weights: NDArray[np.float32]
    """In the loss: 1 for foreground, 0 where ignored."""
    sampling_density: NDArray[np.float32]
    """For drawing the centres of training tiles."""


def make_targets(labels: Labels, field: Field, rescaling: Rescaling, settings: TargetSettings) -> Targets:
    maps = LabelMaps(labels, field, rescaling, settings)
    classes, ignore = maps.classes_and_ignore()
    weights = np.full(classes.shape, settings.background_weight, np.float32)
    density = weights.copy()
    for index, instances in maps.instances_by_class():
        if instances.any():
            add_class_weights(weights, instances, settings)
            classes[ridges(instances, settings.ridge_width_px) & (classes == index)] = 0
    foreground = classes > 0
    for values in (weights, density):
        values[foreground] = 1
        values[ignore] = 0
    return Targets(classes, weights, density)


def ridges(instances: NDArray[np.int32], width_px: int = 1) -> NDArray[np.bool_]:
    """The pixels to clear so that no two instances touch, not even at a corner.

    These are the pixels that come after a neighbour of another instance in raster order. So at width 1 the
    gap is 1 px between objects above each other, and 2 px between objects side by side.
    """
    found = np.zeros(instances.shape, bool)
    if not width_px:
        return found
    occupied, centre = instances > 0, (0,) * instances.ndim
    for offset in product((-1, 0, 1), repeat=instances.ndim):
        if offset < centre:
            here, there = tuple(_HERE[step] for step in offset), tuple(_HERE[-step] for step in offset)
            found[here] |= occupied[there] & (instances[here] != instances[there])
    found &= occupied
    if width_px > 1:
        found = ndimage.maximum_filter(found, size=int(width_px), mode="constant") & occupied
    return found
