"""Commands that read and convert annotations."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal, Unpack

from cyclopts import Parameter

from unet_fiji_bridge.annotations.options import AnnotationOptions, ImageOptions
from unet_fiji_bridge.cli.parameters import Output

MaskZero = Annotated[
    Literal["background", "ignore"] | None,
    Parameter(help='What 0 means in the mask file. With "ignore", 1 is the background.'),
]


def inspect(image: Path, /, *, preview: Path | None = None, **options: Unpack[AnnotationOptions]) -> None:
    """Show the classes, object counts and ignored area that training would see.

    Args:
        image: An annotated image, or a folder of them.
        preview: Write a PNG with the labels drawn over the image.
    """
    from unet_fiji_bridge.commands.inspect import inspect

    inspect(image, preview=preview, **options)


def rasterize(image: Path, /, *, output: Output, **options: Unpack[AnnotationOptions]) -> None:
    """Turn annotations into a label image: 0 for none, and ids in painting order.

    Args:
        image: An annotated image.
        output: The TIFF to write.
    """
    from unet_fiji_bridge.commands.rasterize import rasterize

    rasterize(image, output, **options)


def embed(
    image: Path, mask: Path, /, *, output: Output, mask_zero: MaskZero = None, **options: Unpack[ImageOptions]
) -> None:
    """Put a label image into an image's overlay, so that the two travel as one TIFF.

    Args:
        image: The image.
        mask: Its label image.
        output: The TIFF to write.
    """
    from unet_fiji_bridge.commands.masks import embed

    embed(image, mask, output, mask_zero=mask_zero, **options)


def extract(
    image: Path, /, *, output: Output, mask_zero: MaskZero = None, **options: Unpack[ImageOptions]
) -> None:
    """Take an embedded mask out again, as a label image.

    Args:
        image: A TIFF with an embedded mask.
        output: The TIFF to write.
    """
    from unet_fiji_bridge.commands.masks import extract

    extract(image, output, mask_zero=mask_zero, **options)


COMMANDS: tuple[Callable[..., None], ...] = (inspect, rasterize, embed, extract)
