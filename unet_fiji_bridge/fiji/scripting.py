"""`segment`, `detect` and `train` for pyimagej scripts: ImageJ's objects in and out, in one process."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import unet_fiji_bridge as bridge
from unet_fiji_bridge.annotations import folders
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.caller import stem_of
from unet_fiji_bridge.fiji.corrections import with_their_count
from unet_fiji_bridge.fiji.image_plus import JavaObject, make_image_plus, make_overlay, make_table, read_rois
from unet_fiji_bridge.fiji.live_images import is_live, read_live
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.results.objects import paint_objects
from unet_fiji_bridge.values.model import Model


@dataclass(frozen=True)
class Segmented:
    """It unpacks as `labels, overlay, table`."""

    labels: JavaObject
    """An ImagePlus in which object n has the value n, with the input's calibration."""
    overlay: JavaObject
    table: JavaObject
    """A ResultsTable."""
    probabilities: JavaObject | None
    """An ImagePlus with a channel for each class, if they were asked for."""

    def __iter__(self) -> Iterator[JavaObject]:
        return iter((self.labels, self.overlay, self.table))


class Detected(NamedTuple):
    overlay: JavaObject
    table: JavaObject
    """A ResultsTable."""


def segment(image: Any, output: PathLike | None = None, **options: Any) -> Segmented:
    """Segment an ImagePlus, a Dataset or an xarray, which stays as it is.

    The options are those of `unet_fiji_bridge.segment`.

    >>> labels, overlay, table = segment(imp, model="model.h5")  # doctest: +SKIP
    """
    result = bridge.segment(read_live(image, options.get("axes")).image, output, **options)
    like, stem, probabilities = result.image, stem_of(result.image.name), result.probabilities
    # ImageJ has no 32-bit integers.
    labels = paint_objects(result.objects, like.grid).astype("u2" if len(result.objects) < 2**16 else "f4")
    if probabilities is not None:
        probabilities = make_image_plus(stem + folders.PROBABILITIES_ENDING, probabilities, like)
    return Segmented(
        make_image_plus(stem + folders.LABELS_ENDING, labels[:, np.newaxis], like),
        make_overlay(with_their_count(result.rois)),
        make_table(result.table),
        probabilities,
    )


def detect(image: Any, output: PathLike | None = None, **options: Any) -> Detected:
    """As `segment`, for points. The options are those of `unet_fiji_bridge.detect`."""
    found = bridge.detect(read_live(image, options.get("axes")).image, output, **options)
    return Detected(make_overlay(with_their_count(found.rois)), make_table(found.table))


def train(data: Any, output: PathLike | None = None, *, validation: Any = None, **options: Any) -> Model:
    """Train on live images with overlays, on (image, labels) pairs of them, or on files and folders.

    The options are those of `unet_fiji_bridge.train`. `rois="selection"` takes each image's selection.
    """

    def sources(given: Any) -> list[Any]:
        listed = given if isinstance(given, list) else [given]
        return [_source(each, options.get("axes"), options.get("rois") == "selection") for each in listed]

    held_out = None if validation is None else sources(validation)
    model: Model = bridge.train(sources(data), output, validation=held_out, **options)
    return model


def _source(given: Any, axes: str | None, use_selection: bool) -> Any:
    if isinstance(given, tuple) and len(given) == 2 and is_live(given[0]):
        image, labels = read_live(given[0], axes).image, given[1]
        if is_live(labels):
            planes = read_live(labels).image
            if planes.channels > 1:
                raise InputError(f"{planes.name} has {planes.channels} channels, and a label image has one.")
            labels = planes.in_label_axes(planes.pixels[:, 0])
        return image, labels
    if not is_live(given):
        return given
    image, overlay, selection = read_live(given, axes)
    drawn = [selection] if use_selection else [] if overlay is None else overlay.toArray()
    # An empty list would say that the image is all background.
    if not (rois := read_rois((roi for roi in drawn if roi is not None), image.name)):
        raise InputError(
            f"{image.name} has no {'selection' if use_selection else 'overlay'} to learn from. "
            'Set an overlay, give it as (image, labels), or use its selection with rois="selection".'
        )
    return image, rois
