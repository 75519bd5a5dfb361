"""Pictures of what is right (green), false (blue) and missed (red)."""

import io
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import PIL.Image
import PIL.ImageDraw
from numpy.typing import NDArray
from skimage.segmentation import find_boundaries

from unet_fiji_bridge.evaluation.comparison import Comparison
from unet_fiji_bridge.evaluation.report import Judged
from unet_fiji_bridge.evaluation.scores import IOU_THRESHOLDS, unmatched
from unet_fiji_bridge.results.picture import draw_labels
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import Labels

GREEN, BLUE, RED = (0, 230, 0), (40, 110, 255), (255, 30, 30)
MOST_PICTURES = 12
LONGEST_SIDE_PX = 1024
_ENLARGED_TO_PX = 600
_RING_RADIUS_PX = 6
_HATCH = (150, 150, 150)


class Picture(NamedTuple):
    caption: str
    png: bytes
    errors: int


class _Group(NamedTuple):
    """The objects or points of one colour."""

    colour: tuple[int, int, int]
    labels: Labels
    ids: NDArray[np.intp]
    centres_px: NDArray[np.float64]


class _View(NamedTuple):
    frame: int
    z: int
    rows: slice
    columns: slice
    zoom: int

    def of(self, labelling: NDArray[Any]) -> NDArray[Any]:
        part: NDArray[Any] = labelling[self.frame, self.z, self.rows, self.columns]
        return part.repeat(self.zoom, axis=0).repeat(self.zoom, axis=1)


@dataclass
class Gallery:
    """Keeps one picture of each of the images with the most errors, so a report's size has a bound."""

    judged: Judged
    match_distance_px: float
    pictures: list[Picture] = field(default_factory=list)
    """The worst first."""

    def consider(self, image: Image, truth: Labels, found: Labels, comparison: Comparison) -> None:
        ignore = truth.ignore | found.ignore
        if self.judged == "regions":
            groups, wrong = [], (_class_map(truth) != _class_map(found)) & ~ignore
            errors, view = int(wrong.sum()), _whole_plane(wrong, ignore)
        else:
            groups = self._groups(truth, found, comparison)
            wrong_px = np.concatenate([group.centres_px for group in groups[1:]])
            errors = len(wrong_px)
            view = _window(wrong_px if errors else groups[0].centres_px, ignore)
        if len(self.pictures) == MOST_PICTURES and errors <= self.pictures[-1].errors:
            return

        pixels = _tinted(image, truth, found, view)
        _hatch(pixels, view.of(ignore))
        picture = PIL.Image.fromarray(pixels)
        for group in groups:
            self._mark(picture, group, view, comparison)
        self.pictures.append(Picture(_caption(image, view), _as_png(picture), errors))
        self.pictures = sorted(self.pictures, key=lambda each: -each.errors)[:MOST_PICTURES]

    def _groups(self, truth: Labels, found: Labels, comparison: Comparison) -> list[_Group]:
        matches = (
            comparison.matches_by_distance(self.match_distance_px)
            if self.judged == "points"
            else comparison.matches_by_overlap(IOU_THRESHOLDS[0])
        )
        return [
            _Group(colour, labels, side.ids[chosen], side.centres_px[chosen])
            for colour, labels, side, chosen in (
                (GREEN, found, comparison.found, matches.found),
                (BLUE, found, comparison.found, np.flatnonzero(unmatched(comparison.found, matches.found))),
                (RED, truth, comparison.true, np.flatnonzero(unmatched(comparison.true, matches.true))),
            )
        ]

    def _mark(self, picture: PIL.Image.Image, group: _Group, view: _View, comparison: Comparison) -> None:
        """Rings for the points within reach of the slice, and outlines for objects."""
        away_px = np.abs(group.centres_px[:, :2] - view[:2]) @ comparison.distance_scale[:2]
        near = away_px <= self.match_distance_px
        if self.judged == "points":
            corner = view.rows.start, view.columns.start
            for y, x in (group.centres_px[near, 2:] - corner + 0.5) * view.zoom:
                box = [at + side * _RING_RADIUS_PX for side in (-1, 1) for at in (x, y)]
                PIL.ImageDraw.Draw(picture).ellipse(box, outline=group.colour, width=2)
        else:
            instances = view.of(group.labels.instances)
            own = instances * np.isin(instances, group.ids[near] if comparison.by_slice else group.ids)
            picture.paste(group.colour, mask=PIL.Image.fromarray(find_boundaries(own, 2, mode="inner")))


def _class_map(labels: Labels) -> NDArray[np.int32]:
    return labels.instance_classes[labels.instances]


def _whole_plane(wrong: NDArray[np.bool_], ignore: NDArray[np.bool_]) -> _View:
    """The annotated plane with the most wrong pixels, thinned out if it is large."""
    errors = wrong.sum(axis=(2, 3)) - ignore.all(axis=(2, 3))
    frame, z = np.unravel_index(errors.argmax(), errors.shape)
    step = ceil(max(wrong.shape[2:]) / LONGEST_SIDE_PX)
    rows, columns = (slice(0, size, step) for size in wrong.shape[2:])
    return _View(int(frame), int(z), rows, columns, _zoom(wrong))


def _window(centres_px: NDArray[np.float64], ignore: NDArray[np.bool_]) -> _View:
    """The part of an annotated plane with the most of `centres_px`. Thinning would lose small objects."""
    tiles = (centres_px + 0.5) // (1, 1, LONGEST_SIDE_PX, LONGEST_SIDE_PX)
    tiles, counts = np.unique(tiles.astype(int), axis=0, return_counts=True)
    frame, z, *tile = tiles[counts.argmax()].tolist() if len(tiles) else (0, 0, 0, 0)
    # The centre of an object may lie between two annotated slices.
    annotated = np.argwhere(~ignore.all(axis=(2, 3))).tolist() or [[0, 0]]
    frame, z = min(annotated, key=lambda plane: (abs(plane[0] - frame), abs(plane[1] - z)))
    ends = [min((at + 1) * LONGEST_SIDE_PX, size) for at, size in zip(tile, ignore.shape[2:], strict=True)]
    rows, columns = (slice(max(end - LONGEST_SIDE_PX, 0), end) for end in ends)
    return _View(frame, z, rows, columns, _zoom(ignore))


def _zoom(labelling: NDArray[Any]) -> int:
    return max(_ENLARGED_TO_PX // int(max(labelling.shape[2:])), 1)


def _tinted(image: Image, truth: Labels, found: Labels, view: _View) -> NDArray[np.uint8]:
    part = replace(image, pixels=image.pixels[..., view.rows, view.columns])
    # A stain's own red or green would read as a verdict. With few greys, a palette holds every colour.
    grey = draw_labels(part, None, view.frame, view.z, view.zoom).max(axis=2, keepdims=True) // 8 * 8
    true, other = (labels.instance_classes[view.of(labels.instances)] for labels in (truth, found))
    known = ~(view.of(truth.ignore) | view.of(found.ignore))
    pixels: NDArray[np.uint8] = grey.repeat(3, axis=2)
    for colour, where in ((BLUE, other > 0), (RED, true > 0), (GREEN, (true > 0) & (true == other))):
        pixels[where & known] = 0.72 * grey[where & known] + 0.28 * np.array(colour)
    return pixels


def _hatch(pixels: NDArray[np.uint8], ignore: NDArray[np.bool_]) -> None:
    pixels[ignore] //= 2
    pixels[ignore & (np.indices(ignore.shape).sum(axis=0) % 10 == 0)] = _HATCH


def _caption(image: Image, view: _View) -> str:
    frames, slices, *sizes = image.grid
    parts = [image.name, *[f"frame {view.frame + 1}"] * (frames > 1), *[f"slice {view.z + 1}"] * (slices > 1)]
    for axis, span, size in zip("yx", (view.rows, view.columns), sizes, strict=True):
        parts += [f"{axis} {span.start} to {span.stop - 1}"] * (span.stop - span.start < size)
    return ", ".join(parts)


def _as_png(picture: PIL.Image.Image) -> bytes:
    file = io.BytesIO()
    picture.quantize().save(file, "PNG", compress_level=3)
    return file.getvalue()
