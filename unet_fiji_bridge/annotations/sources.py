"""Images and examples from whatever the user gives: files, folders or arrays."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations.classes import choose_classes
from unet_fiji_bridge.annotations.dimensions import choose_dims
from unet_fiji_bridge.annotations.drawing import Drawing, redrawn
from unet_fiji_bridge.annotations.finding import Finder, NotAnnotatedError
from unet_fiji_bridge.annotations.folders import existing, find_images, is_folder, training_images
from unet_fiji_bridge.annotations.masks import background_value, check_values, without_value
from unet_fiji_bridge.annotations.notes import notes_merged, stop
from unet_fiji_bridge.annotations.opening import ImageSource, open_image
from unet_fiji_bridge.annotations.options import AnnotationOptions, check_options, image_options
from unet_fiji_bridge.annotations.painting import Reading, paint
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.imagej.axes import axes_of_array
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.labels import Example
from unet_fiji_bridge.values.roi import Roi

__all__ = ["Data", "ImageSource", "Source", "find_images", "open_image", "read_example", "read_examples"]

Pair = tuple[ImageSource, PathLike | NDArray[Any] | Sequence[Roi]]
"""An image with a label image, a file of ROIs or points, or a list of ROIs."""
Source = ImageSource | Pair | Example
Data = Sequence[Source]


def read_example(
    source: Source, *, doubt: Callable[[str], None] = stop, **options: Unpack[AnnotationOptions]
) -> Example:
    """One image with its annotations. From memory: `read_example((image, rois))`."""
    if isinstance(source, str | os.PathLike) and is_folder(Path(source)):
        raise InputError(f"{source} is a folder. Name one image in it.")
    return read_examples([source], doubt=doubt, **options)[0]


def read_examples(
    data: Data | PathLike,
    class_names: Sequence[str] = (),
    *,
    doubt: Callable[[str], None] = stop,
    **options: Unpack[AnnotationOptions],
) -> list[Example]:
    """All the annotated images in `data`, with one list of classes, which starts with `class_names`.

    `doubt` is told when the annotations could mean two things. If it returns, they are read literally.
    """
    check_options(options, AnnotationOptions)
    with notes_merged():
        finder = Finder(options, doubt)
        sources = [data] if isinstance(data, str | os.PathLike) else data
        found = (_drawings(source, number, finder) for number, source in enumerate(sources, 1))
        drawings = _without_background(list(chain.from_iterable(found)))
        if not drawings:
            raise InputError("No images were given.")
        for drawing in drawings:
            if drawing.mask and options.get("labels_are") is None:
                check_values(drawing.mask, doubt)
        rois = options.get("rois")
        if len(drawings) > 1 and rois is not None and Path(rois).is_file():
            raise InputError(
                f"{rois} can annotate only one image. Give --rois a folder with a file for each."
            )
        census = [(drawing.image.name, drawing.census()) for drawing in drawings]
        names, class_of = choose_classes(census, class_names, options.get("labels_are"), doubt)
        reading = Reading(
            names, class_of, choose_dims(drawings, options.get("dims")), options.get("empty_planes")
        )
        return [Example(drawing.image, paint(drawing, reading, doubt), drawing.files) for drawing in drawings]


def _drawings(source: Source, number: int, finder: Finder) -> list[Drawing]:
    options = image_options(finder.options)
    if isinstance(source, Example):
        return [redrawn(source, open_image(source.image, **options))]
    if isinstance(source, tuple | list):
        if len(source) != 2:
            raise InputError("Give each image with its labels as a pair: [(image, labels), (image, labels)].")
        image, labels = source
        if isinstance(image, np.ndarray) and isinstance(labels, np.ndarray) and options.get("axes") is None:
            options["axes"] = _axes_told_by_labels(image.shape, labels.shape)
        given = existing(labels) if isinstance(labels, str | os.PathLike) else labels
        opened = open_image(image, **options)
        if isinstance(image, np.ndarray):
            opened = replace(opened, name=f"array {number}")
        return [finder.read(opened, given)]
    if isinstance(source, str | os.PathLike) and is_folder(Path(source)):
        return _drawings_in(Path(source), finder)
    return [finder.find(open_image(source, **options))]


def _drawings_in(folder: Path, finder: Finder) -> list[Drawing]:
    drawings, bare = [], []
    for paths in training_images(folder):
        for path in paths:
            try:
                drawings.append(finder.find(open_image(path, **image_options(finder.options))))
            except NotAnnotatedError as error:
                bare += [(path, error)] if path == paths[-1] else []
            else:
                if path != paths[-1]:
                    say(f"{path.name}: its own annotations are used, and not the .overlay.tif beside it.")
                break
    if not drawings:
        raise InputError(f"No image in {folder} is annotated. {bare[0][1]}")
    for path, _ in bare:
        say(f"{path.name}: no annotations, so left out.")
    return drawings


def _axes_told_by_labels(image: tuple[int, ...], labels: tuple[int, ...]) -> str | None:
    """The one axis that the labels lack can only be the channels."""
    if len(labels) not in (2, 3) or "C" in axes_of_array(image):
        return None
    axes = "ZYX"[-len(labels) :]
    if image == labels:
        return axes
    places = [at for at in range(len(image)) if image[:at] + image[at + 1 :] == labels]
    return f"{axes[: places[0]]}C{axes[places[0] :]}" if len(places) == 1 else None


def _without_background(drawings: list[Drawing]) -> list[Drawing]:
    if background := background_value([drawing.mask for drawing in drawings if drawing.mask]):
        return [replace(d, mask=d.mask and without_value(d.mask, background)) for d in drawings]
    return drawings
