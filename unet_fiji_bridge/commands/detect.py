"""Finding points in images."""

from collections.abc import Iterator
from typing import Unpack, cast

from unet_fiji_bridge.commands.batches import Images, is_one_image
from unet_fiji_bridge.commands.models import Models
from unet_fiji_bridge.commands.options import DetectOptions, checked
from unet_fiji_bridge.commands.spreading import answers
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.results.detections import Detections


def detect(
    images: Images, output: PathLike | None = None, *, model: Models, **options: Unpack[DetectOptions]
) -> Detections | list[Detections]:
    """Detect in a file or an array, or in each of a folder or a list, which gives a list.

    A model that was trained on outlines gives their centroids. With `output`, the overlay and the table
    of each image are written into that folder.
    """
    results = list(detect_each(images, output, model=model, **options))
    return results[0] if is_one_image(images) else results


def detect_each(
    images: Images, output: PathLike | None = None, *, model: Models, **options: Unpack[DetectOptions]
) -> Iterator[Detections]:
    """As `detect`, with one image in memory at a time."""
    found = answers(images, output, model, checked(options, DetectOptions), as_points=True)
    return cast(Iterator[Detections], found)
