"""The command for wound-healing assays."""

from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from unet_fiji_bridge.cli.parameters import Host, Output, RemoteProgram
from unet_fiji_bridge.commands.wound_options import WoundOptions
from unet_fiji_bridge.remote.dispatch import run


def wound(
    images: list[Path],
    /,
    *,
    output: Output,
    model: Annotated[list[Path] | None, Parameter(alias="-m")] = None,
    host: Host = None,
    remote_program: RemoteProgram = None,
    **options: Unpack[WoundOptions],
) -> None:
    """Outline the wound in a time series, and give its area, width and closure rate as a table and a plot.

    Args:
        images: Stacks, or folders with one image for each time point.
        output: The folder to write into.
        model: A model of any method, trained on the wound or on the cells. By default the shipped one.
    """
    run("wound", host, remote_program, images=images, output=output, model=model, **options)
