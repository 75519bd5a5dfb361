"""Finding objects in images."""

from collections.abc import Iterator
from typing import Unpack, cast

from unet_fiji_bridge.commands.batches import Images, is_one_image
from unet_fiji_bridge.commands.models import GENERAL, Models
from unet_fiji_bridge.commands.options import SegmentOptions, checked
from unet_fiji_bridge.commands.spreading import answers
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.results.result import Result


def segment(
    images: Images,
    output: PathLike | None = None,
    *,
    model: Models = GENERAL,
    **options: Unpack[SegmentOptions],
) -> Result | list[Result]:
    """Segment a file or an array, or each in a folder or a list, which gives a list.

    With `output`, the label image, the overlay and the table of each are written into that folder.
    A large image is taken in blocks. `scheduler` may be a Dask client as well as an address.

    >>> segment("cells.tif", model="model.h5").labels  # doctest: +SKIP
    """
    results = list(segment_each(images, output, model=model, **options))
    return results[0] if is_one_image(images) else results


def segment_each(
    images: Images,
    output: PathLike | None = None,
    *,
    model: Models = GENERAL,
    **options: Unpack[SegmentOptions],
) -> Iterator[Result]:
    """As `segment`, with one image in memory at a time."""
    found = answers(images, output, model, checked(options, SegmentOptions), as_points=False)
    return cast(Iterator[Result], found)
