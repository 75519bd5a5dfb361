"""Commands for people who also use the Freiburg plugin, deepImageJ or ilastik."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from unet_fiji_bridge.cli.parameters import Output


def export(model: Path, /, *, format: Literal["bioimageio", "freiburg"], output: Output) -> None:
    """Write a model for deepImageJ and ilastik, or for the Freiburg plugin.

    Args:
        model: The model file.
        format: bioimageio is a package for deepImageJ and ilastik. freiburg is the .modeldef.h5 and
            .caffemodel.h5 of a classic model.
        output: A folder, or a file such as cells.zip or cells.modeldef.h5.
    """
    from unet_fiji_bridge.commands.export import export

    export(model, output, format=format)


def install_backend(folder: Path, /, *, precision: Literal["auto", "float32"] = "auto") -> None:
    """Write caffe_unet and caffe launchers, so that the Freiburg plugin runs without caffe.

    Args:
        folder: Where to write them. It should not be on the PATH.
        precision: auto uses bfloat16 where the hardware has it.
    """
    from unet_fiji_bridge.caffe_backend.installation import install_backend

    install_backend(folder, precision=precision)


COMMANDS: tuple[Callable[..., None], ...] = (export, install_backend)
