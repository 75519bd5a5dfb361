"""Commands that train and run models."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Unpack

from cyclopts import Parameter

from unet_fiji_bridge.cli.parameters import Host, Output, RemoteProgram
from unet_fiji_bridge.commands.options import DetectOptions, SegmentOptions, TrainOptions
from unet_fiji_bridge.remote.dispatch import run

Models = Annotated[
    Sequence[Path],
    Parameter(alias="-m", help="A model file, or general. Give the option again to combine several."),
]


def demo(*, output: Output = Path("demo"), minutes: float = 0.75) -> None:
    """Make annotated images, train on them for about a minute, segment a new one and draw the result.

    Args:
        output: The folder to write into.
        minutes: How long to train.
    """
    from unet_fiji_bridge.commands.demo import demo

    demo(output, minutes=minutes)


def train(
    data: list[Path],
    /,
    *,
    output: Output,
    validation: list[Path] | None = None,
    from_: Path | None = None,
    host: Host = None,
    remote_program: RemoteProgram = None,
    **options: Unpack[TrainOptions],
) -> None:
    """Train a model on annotated images.

    Args:
        data: Annotated TIFFs, their folders, or images/ beside labels/, masks/, rois/ or points/.
        output: The model file to write, such as model.h5.
        validation: Annotated images to validate on. By default some of DATA are held out.
        from_: A model to fine-tune: a file, general, or a Freiburg .modeldef.h5 with --weights.
    """
    run(
        "train", host, remote_program, data=data, output=output, validation=validation, from_=from_, **options
    )


def segment(
    images: list[Path],
    /,
    *,
    model: Models = (Path("general"),),
    output: Output,
    host: Host = None,
    remote_program: RemoteProgram = None,
    **options: Unpack[SegmentOptions],
) -> None:
    """Find objects. Each image gets a label image, an overlay with a ROI for each object, and a table.

    Args:
        images: Images, or folders of them.
        output: The folder to write into.
    """
    run("segment", host, remote_program, images=images, output=output, model=model, **options)


def detect(
    images: list[Path],
    /,
    *,
    model: Models,
    output: Output,
    host: Host = None,
    remote_program: RemoteProgram = None,
    **options: Unpack[DetectOptions],
) -> None:
    """Find points. Each image gets an overlay with multi-point ROIs, and a table.

    Args:
        images: Images, or folders of them.
        output: The folder to write into.
    """
    run("detect", host, remote_program, images=images, output=output, model=model, **options)
