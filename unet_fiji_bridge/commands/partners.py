"""Reading the second set of `evaluate --against`, with one partner for each image of the first."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations import folders, marks
from unet_fiji_bridge.annotations.finding import Finder, NotAnnotatedError
from unet_fiji_bridge.annotations.notes import notes_merged
from unet_fiji_bridge.annotations.sources import Source, open_image
from unet_fiji_bridge.commands import pairing
from unet_fiji_bridge.commands.data import read_data
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.images import IMAGE_SUFFIXES, read_rois_in, read_stored
from unet_fiji_bridge.reporting import Reporter, reporting_to, say
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import Example
from unet_fiji_bridge.values.roi import Roi

Other = Source | Result | Detections | NDArray[Any] | Sequence[Roi]
"""Annotated images, results, or annotations alone: label images, ROIs and tables of points."""
Against = Other | Sequence[Other]


class Partners(NamedTuple):
    truths: list[Example]
    others: list[Example]
    left_out: list[str]
    """The images and files of either set that have no partner."""


def listed_others(against: Against) -> list[Any]:
    """A list of ROIs is one item."""
    several = isinstance(against, list) and not all(isinstance(item, Roi) for item in against)
    items: list[Any] = against if several else [against]  # type: ignore[assignment]
    return [folders.existing(item) if isinstance(item, str | os.PathLike) else item for item in items]


def partners(truths: Sequence[Example], items: Sequence[Any], options: Mapping[str, Any]) -> Partners:
    """Files pair by name. Arrays have none, so they pair in order, as does one image with one file."""
    names, dims = truths[0].labels.class_names, truths[0].labels.dims
    options = {**options, "rois": None, "dims": 2 if dims == 2 else None}
    known = names if len(names) > 1 else ()
    single = len(truths) == len(items) == 1 and not (isinstance(items[0], Path) and items[0].is_dir())
    by_name = not single and all(truth.image.path for truth in truths)

    if all(_is_bare(item, options) for item in items):
        files = [file for item in items for file in _files_of(item)]
        by_name = by_name and all(isinstance(file, Path) for file in files)
        chosen = pairing.by_file_name(truths, files) if by_name else pairing.in_order(truths, files)
        found = [files[at] for at in chosen.values()]
        others = _read_bare([truths[at] for at in chosen], found, options, known) if chosen else []
        other_names = [getattr(file, "name", "") for file in files]
    else:
        every = _read(list(map(_as_source, items)), options, known)
        by_name = by_name and all(other.image.path for other in every)
        chosen = pairing.by_image_name(truths, every) if by_name else pairing.in_order(truths, every)
        others, other_names = [every[at] for at in chosen.values()], [e.image.name for e in every]

    alone = [truth.image.name for at, truth in enumerate(truths) if at not in chosen]
    taken = set(chosen.values())
    spare = [name for at, name in enumerate(other_names) if at not in taken]
    pairing.report_unpaired(alone, spare, any_paired=bool(chosen))
    paired = Partners([truths[at] for at in chosen], others, alone + spare)
    with notes_merged():
        for truth, other in zip(paired.truths, paired.others, strict=True):
            _check_planes(truth, other)
    return paired


def _as_source(item: Any) -> Source:
    return Example(item.image, item.to_labels()) if isinstance(item, Result | Detections) else item


def _is_bare(item: Any, options: Mapping[str, Any]) -> bool:
    """Whether it holds annotations alone, without their images."""
    if not isinstance(item, Path):
        return isinstance(item, np.ndarray | list)
    if item.is_dir() and folders.subfolder(item, "images"):
        return False
    finder = Finder({}, doubt=lambda text: None)
    for path in _files_of(item):
        if path.suffix.lower() in IMAGE_SUFFIXES:
            try:
                with reporting_to(Reporter()):
                    finder.find(open_image(path, axes=options.get("axes")))
            except NotAnnotatedError:
                continue
            except InputError:
                pass  # Reading it in earnest reports this, or has the options that it needs.
            return False
    return True


def _files_of(item: Any) -> list[Any]:
    return (
        folders.files_in(item, folders.ANNOTATION_SUFFIXES)
        if isinstance(item, Path) and item.is_dir()
        else [item]
    )


def _read_bare(
    truths: Sequence[Example], items: Sequence[Any], options: Mapping[str, Any], known: Sequence[str]
) -> list[Example]:
    pairs = [(truth.image, item) for truth, item in zip(truths, items, strict=True)]
    for image, item in pairs:
        if isinstance(item, Path) and item.suffix.lower() in IMAGE_SUFFIXES and _shows(item, image):
            raise InputError(
                f"{item} is the image itself, without annotations. "
                "Give --against annotated images, the folder that segment wrote, or label images."
            )
    return _read(list(pairs), options, known)


def _shows(path: Path, image: Image) -> bool:
    """Grey values would pass for labels. Only a blank image is its own label image."""
    pixels = read_stored(path).pixels
    return bool(pixels.any()) and np.array_equal(pixels.squeeze(), image.whole.pixels.squeeze())


def _read(sources: list[Source], options: Mapping[str, Any], known: Sequence[str]) -> list[Example]:
    """An empty plane of a result or a mask says that nothing is there. Ignoring it would hide the misses."""
    examples = read_data(sources, options, known)
    blank = [_ignored_planes(e).any() and (e.labels.from_mask or _is_result(e)) for e in examples]
    if not any(blank):
        return examples
    with reporting_to(Reporter()):
        filled = read_data(sources, {**options, "empty_planes": "background"}, known)
    return [
        again if is_blank else first for first, again, is_blank in zip(examples, filled, blank, strict=True)
    ]


def _is_result(example: Example) -> bool:
    return any(marks.RESULT in read_rois_in(path).properties for path in example.files[-1:])


def _ignored_planes(example: Example) -> NDArray[np.bool_]:
    return np.asarray(example.labels.ignore.all(axis=(2, 3)))


def _check_planes(truth: Example, other: Example) -> None:
    if truth.image.grid != other.image.grid:
        raise InputError(
            f"{truth.image.name} has {truth.image.grid} frames, slices, rows and columns, but its partner "
            f"{other.image.name} has {other.image.grid}. Check that they are of the same image."
        )
    if (_ignored_planes(other) & ~_ignored_planes(truth)).any():
        say(
            f"{other.image.name}: planes without annotations in --against are left out. "
            "If nothing was found in them, use --empty-planes background."
        )
