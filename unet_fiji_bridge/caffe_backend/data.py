"""The training and validation files that a net's HDF5Data layers list."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.caffe_backend.arrays import read_arrays
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.schema import Message
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.classic.targets import Targets


class Frame(NamedTuple):
    pixels: NDArray[np.float32]
    targets: Targets
    path: Path
    z_spacing_px: float


def read_frames(layer: Message) -> list[Frame]:
    """The layer's tops are the data, the labels, and if it has them the weights and the tiles' density."""
    listing = Path(layer.hdf5_data_param.source)
    try:
        lines = listing.read_text(errors="surrogateescape").splitlines()
    except OSError as error:
        raise InputError(f"Cannot read {listing}: {error.strerror}. Start the job again.") from error
    paths = [Path(line.strip()) for line in lines if line.strip()]
    if not paths or len(layer.top) < 2:
        raise InputError(f"{listing} gives no images with labels. Choose at least one annotated image.")
    frames = []
    for path in paths:
        (data, labels, *others), size_um = read_arrays(path, layer.top[:4])
        weights, density = (*others, np.ones_like(labels), np.ones_like(labels))[:2]
        if not (labels.shape[:2] == (len(data), 1) and labels.shape == weights.shape == density.shape):
            raise InputError(f"The arrays in {path} do not fit each other. Start the job again.")
        z_spacing_px = size_um[0] / size_um[2] if len(size_um) == 3 and min(size_um) > 0 else 1
        for pixels, classes, *maps in zip(data, labels[:, 0], weights[:, 0], density[:, 0], strict=True):
            targets = Targets(classes.astype(np.int32), *(each.clip(0) for each in maps))
            frames.append(Frame(pixels, targets, path, z_spacing_px))
    return frames


def check_frames(frames: list[Frame], network: Network, with_margins: bool) -> None:
    """Validation tiles come with their margins, and training images without."""
    geometry = network.geometry
    for pixels, targets, path, _ in frames:
        shape = targets.classes.shape
        fits = len(shape) == network.graph.dims
        if fits and with_margins:
            shape = geometry.input_for(shape)
            fits = geometry.output_at_least(targets.classes.shape) == targets.classes.shape
        if not fits or pixels.shape != (network.channels, *shape):
            raise InputError(
                f"The data in {path}, of shape {pixels.shape}, do not fit the network and the other images. "
                "Use images with the same channels."
            )
        if not 0 <= targets.classes.min() <= targets.classes.max() < network.classes:
            raise InputError(
                f"{path} has labels outside 0 to {network.classes - 1}, the classes of the network. "
                "Check the names of the ROIs."
            )
