"""The command that exports the paper's training arrays."""

from pathlib import Path
from typing import Unpack

from unet_fiji_bridge.cli.parameters import Output
from unet_fiji_bridge.commands.blob_options import BlobOptions


def blobs(image: Path, /, *, model: Path, output: Output, **options: Unpack[BlobOptions]) -> None:
    """Write the data, labels and weights that the paper's method trains on, as the Freiburg plugin does.

    Args:
        image: An annotated image.
        model: The .modeldef.h5 whose pixel size, normalisation and weight settings apply.
        output: The HDF5 file to write.
    """
    from unet_fiji_bridge.commands.blobs import blobs

    blobs(image, model=model, output=output, **options)
