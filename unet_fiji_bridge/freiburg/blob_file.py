"""Writing the training arrays that the plugin calls blobs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.hdf5 import new_hdf5


@dataclass(frozen=True)
class Conversion:
    """The settings that a blob file records."""

    element_size_um: tuple[float, ...]
    class_names: tuple[str, ...]
    """Background first."""
    normalization_type: int
    background_weight: float
    balance_sigma_px: float
    border_weight: float
    border_sigma_px: float


@dataclass(frozen=True, eq=False)
class Blobs:
    """One annotated image at the model's pixel size."""

    data: NDArray[np.float32]
    """(T, C, [Z,] Y, X), normalised. The other arrays have C = 1."""
    labels: NDArray[np.float32]
    """The class index. 0 for background, ridges and ignored pixels."""
    weights: NDArray[np.float32]
    """Each pixel's weight in the loss."""
    weights2: NDArray[np.float32]
    """How likely each pixel is to be the centre of a training tile, up to a factor."""
    conversion: Conversion


def write_blobs(path: PathLike, blobs: Blobs) -> None:
    conversion = blobs.conversion
    with new_hdf5(path) as file:
        for name in ("data", "labels", "weights", "weights2"):
            dataset = file.create_dataset(
                name, data=getattr(blobs, name), compression="gzip", compression_opts=3
            )
            dataset.attrs["element_size_um"] = np.array(conversion.element_size_um, np.float64)
        file.create_group("conversionParameters").attrs.update(
            foregroundBackgroundRatio=[float(conversion.background_weight)],
            # The plugin keeps pixels under this name.
            sigma1_um=[float(conversion.balance_sigma_px)],
            borderWeightFactor=[float(conversion.border_weight)],
            borderWeightSigmaPx=[float(conversion.border_sigma_px)],
            normalizationType=np.array([conversion.normalization_type], np.int32),
            # Fixed length, because the plugin's backend cannot read any other kind of string.
            classNames=np.array([name.encode() for name in conversion.class_names]),
        )
