"""Everything drawn on one image, placed on its planes but not yet painted."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import floor
from pathlib import Path
from typing import NamedTuple

from unet_fiji_bridge.annotations.classes import UNNAMED, Clue
from unet_fiji_bridge.annotations.embedded import is_mask, read_embedded
from unet_fiji_bridge.annotations.masks import Mask
from unet_fiji_bridge.annotations.names import RoiName, parse_name
from unet_fiji_bridge.annotations.positions import one_plane, planes_of
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.fill import point_positions
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import DEFAULT_CLASS, Example, check_labelling_fits
from unet_fiji_bridge.values.roi import Roi


class Shape(NamedTuple):
    """An area or a line on one plane."""

    roi: Roi
    frame: int
    z: int
    clue: Clue | None
    """None for a region to ignore."""
    instance: int | None = None
    repeated: bool = False
    """An `ignore` ROI without a position lies on every plane, which does not make them annotated."""


class Point(NamedTuple):
    frame: int
    z: float
    y: float
    x: float
    clue: Clue | None
    """None for a point to ignore."""

    @property
    def pixel(self) -> tuple[int, int, int, int]:
        return self.frame, floor(self.z + 0.5), floor(self.y + 0.5), floor(self.x + 0.5)


@dataclass(frozen=True, eq=False)
class Drawing:
    """Painted in this order: the mask, the shapes, the points."""

    image: Image
    mask: Mask | None = None
    shapes: Sequence[Shape] = field(default_factory=list)
    points: Sequence[Point] = field(default_factory=list)
    annotation_files: tuple[Path, ...] = ()
    dims: int | None = None
    """Known only for labels that were painted before."""

    @property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(filter(None, (self.image.path, *self.annotation_files))))

    def census(self) -> Counter[Clue]:
        """The number of objects with each clue, in order of appearance. A mask's value counts as one."""
        counts = Counter[Clue]()
        if self.mask:
            # Finished labels keep their order of classes, and those without objects.
            counts.update({clue: 0 for clue in self.mask.class_clues if clue.name})
            counts.update(map(self.mask.clue, self.mask.present))
        objects = {
            (shape.clue, shape.frame, shape.instance) if shape.instance is not None else at: shape.clue
            for at, shape in enumerate(self.shapes)
        }
        counts.update(clue for clue in (*objects.values(), *(point.clue for point in self.points)) if clue)
        return counts


def counter_clue(counter: int) -> Clue:
    return Clue(f"Counter {counter}", weak=True)


def drawing_of(image: Image, rois: Sequence[Roi], doubt: Callable[[str], None]) -> Drawing:
    check_labelling_fits(image)
    masks, shapes, points = [], list[Shape](), list[Point]()
    for number, roi in enumerate(rois, 1):
        if is_mask(roi, image):
            masks.append(roi)
        elif roi.is_image or not roi.is_annotation:
            say(f"{image.name}: text, arrows, scale bars and insets are skipped, as not annotations.")
        else:
            try:
                name = parse_name(roi.name)
                if roi.is_points:
                    points += _points(roi, name, image)
                else:
                    shapes += _shapes(roi, name, image)
            except InputError as error:
                which = f"{number} ({roi.name})" if roi.name else number
                raise InputError(f"{image.name}, ROI {which}: {error}") from None
    if lines := sum(shape.roi.is_line for shape in shapes):
        say(f"{image.name}: {lines} line ROIs count with their own pixels, not the area that they enclose.")
    return Drawing(image, read_embedded(masks, image, doubt) if masks else None, shapes, points)


def redrawn(example: Example, image: Image) -> Drawing:
    """Finished labels as a drawing, so that they can take on the classes and dimensions of a larger set."""
    labels, points = example.labels, example.labels.points
    named = labels.class_names != (DEFAULT_CLASS,)
    clues = [UNNAMED, *(Clue(name if named else "") for name in labels.class_names)]
    mask = Mask(labels.instances, labels.ignore, image.name, False, clues, labels.instance_classes)
    marked = zip(points.frames.tolist(), points.positions_px.tolist(), points.classes, strict=True)
    return Drawing(
        image,
        mask,
        [],
        [Point(t, z, y, x, clues[index]) for t, (z, y, x), index in marked],
        example.files,
        labels.dims,
    )


def _shapes(roi: Roi, name: RoiName, image: Image) -> list[Shape]:
    if name.ignore:
        planes = planes_of(roi, image)
        return [Shape(roi, frame, z, None, repeated=len(planes) > 1) for frame, z in planes]
    if name.instance is None and "#" in (roi.name or ""):
        say(f"{image.name}: {roi.name} has no number after its #, so it is an object of its own.")
    return [Shape(roi, *one_plane(roi, image), _clue(roi, name), name.instance)]


def _points(roi: Roi, name: RoiName, image: Image) -> Iterator[Point]:
    positions = point_positions(roi).tolist()
    unset = [0] * len(positions)
    planes = unset if roi.point_stack_positions is None else roi.point_stack_positions.tolist()
    counters = unset if roi.point_counters is None else roi.point_counters.tolist()
    placed = {plane: replace(roi, position=plane) if plane else roi for plane in set(planes)}
    clue = _clue(roi, name)
    for (y, x), plane, counter in zip(positions, planes, counters, strict=True):
        if name.ignore:
            yield from (Point(frame, z, y, x, None) for frame, z in planes_of(placed[plane], image))
        else:
            yield Point(*one_plane(placed[plane], image), y, x, clue if clue.name else counter_clue(counter))


def _clue(roi: Roi, name: RoiName) -> Clue:
    if name.class_name:
        return Clue(name.class_name, from_roi_name=True)
    return Clue(f"Group {roi.group}") if roi.group else UNNAMED
