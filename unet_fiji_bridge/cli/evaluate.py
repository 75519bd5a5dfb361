"""The command that scores a model or a second set of annotations."""

from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from unet_fiji_bridge.cli.parameters import Host, RemoteProgram
from unet_fiji_bridge.commands.evaluate_options import EvaluateOptions
from unet_fiji_bridge.remote.dispatch import run


def evaluate(
    data: list[Path],
    /,
    *,
    model: Annotated[list[Path] | None, Parameter(alias="-m")] = None,
    against: list[Path] | None = None,
    host: Host = None,
    remote_program: RemoteProgram = None,
    **options: Unpack[EvaluateOptions],
) -> None:
    """Score a model, or a second set of annotations, on annotated images.

    Args:
        data: The annotated images, as for train. They count as the truth.
        model: The model to score. Give the option again to combine several.
        against: Score these instead: annotated images, results or label images, paired with DATA by name.
    """
    run("evaluate", host, remote_program, data=data, model=model, against=against, **options)
