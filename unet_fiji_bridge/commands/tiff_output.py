"""The one TIFF that a converting command writes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, refuse_overwriting, replacing
from unet_fiji_bridge.imagej.images import TIFF_SUFFIXES
from unet_fiji_bridge.reporting import say


@contextmanager
def tiff_output(output: PathLike, inputs: Iterable[PathLike]) -> Iterator[Path]:
    refuse_overwriting([output], inputs)
    if Path(output).suffix.lower() not in TIFF_SUFFIXES:
        raise InputError(f"The output is a TIFF, so {output} needs a name that ends in .tif.")
    with replacing(output) as partial:
        yield partial
    say(f"Wrote {output}")
