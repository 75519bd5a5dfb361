"""One ImageJ ROI, as ImageJ stores it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vertices = NDArray[np.int32] | NDArray[np.float32]
"""(N, 2) as x, y, which is ImageJ's order. float32 if the ROI has sub-pixel resolution."""


class Kind(Enum):
    RECTANGLE = "rectangle"
    OVAL = "oval"
    POLYGON = "polygon"
    FREEHAND = "freehand"
    TRACED = "traced"
    ELLIPSE = "ellipse"
    ROTATED_RECTANGLE = "rotated rectangle"
    COMPOSITE = "composite"
    LINE = "line"
    POLYLINE = "segmented line"
    FREELINE = "freehand line"
    ANGLE = "angle"
    POINTS = "points"
    IMAGE = "image"
    TEXT = "text"
    ARROW = "arrow"


class Segment(IntEnum):
    """One step of a composite ROI's path, numbered as in the file."""

    MOVE = 0
    LINE = 1
    QUADRATIC = 2
    CUBIC = 3
    CLOSE = 4


VERTICES_PER_SEGMENT = (1, 1, 2, 3, 0)

_LINES = (Kind.LINE, Kind.POLYLINE, Kind.FREELINE, Kind.ANGLE)
_NOT_AREAS = (*_LINES, Kind.POINTS, Kind.IMAGE)
# ImageJ's names for the parts of a scale bar, a calibration bar, a grid and the orthogonal views' cross.
_DECORATIONS = frozenset({"|SB|", "|CB|", "|GRID|", "|OV|"})
_NO_VERTICES = np.zeros((0, 2), np.int32)


class Appearance(NamedTuple):
    """What only affects how ImageJ draws a ROI. Kept so that a ROI is written as it was read."""

    fill_color: int = 0
    """0xAARRGGBB, or 0 for none."""
    opacity: int = 255
    """Of an image ROI, from 0 to 255."""
    options: int = 0
    """The record's option bits: overlay labels, arrow heads and the like."""
    marker: int = 0
    """The style of a point or an arrow."""
    marker_size: int = 0
    label_color: int = 0
    label_font_size: int = 0
    text: bytes = b""
    """The font, words and angle of a text ROI, undecoded."""


@dataclass(frozen=True, eq=False, slots=True)
class Roi:
    """A shape with its name, group and position.

    Areas have whole numbers at pixel corners. Lines and points have them at pixel centres.

    >>> Roi(Kind.OVAL, box=(10, 20, 8, 6), name="cell#1", position=3).is_area
    True
    """

    kind: Kind
    vertices: Vertices = field(default_factory=lambda: _NO_VERTICES)
    """For a line, an arrow, an ellipse or a rotated rectangle, the two ends of its axis."""
    box: tuple[float, float, float, float] = (0, 0, 0, 0)
    """x, y, width, height of a rectangle, oval, text or image. Other kinds leave it unset."""
    segments: bytes = b""
    """A composite's `Segment`s, which use up `vertices` in order. Even-odd filling makes the holes."""
    corner_diameter: int = 0
    """Of a rounded rectangle."""
    breadth: float = 0.0
    """Across the axis: a rotated rectangle's width in pixels, or an ellipse's minor over major axis."""
    spline: bool = False
    """The outline is a spline through `vertices`."""

    name: str | None = None
    group: int = 0
    position: int = 0
    """Index in the stack, with channel fastest, then slice, then frame. All count from 1; 0 is unset."""
    channel: int = 0
    slice: int = 0
    frame: int = 0
    stroke_width: float = 0.0
    stroke_color: int = 0
    """0xAARRGGBB, or 0 for ImageJ's default."""
    properties: Mapping[str, str] = field(default_factory=dict)

    point_stack_positions: NDArray[np.int32] | None = None
    """(N,): each point's own `position`. Where it is 0 or absent, the ROI's position applies."""
    point_counters: NDArray[np.int32] | None = None
    """(N,): each point's counter in the multi-point tool, from 0."""
    image_tiff: bytes = b""
    """The complete TIFF file inside an image ROI."""
    appearance: Appearance = Appearance()  # noqa: RUF009 (a tuple, so safe to share)

    @property
    def is_annotation(self) -> bool:
        """False for text, arrows, scale bars and ImageJ's other decorations."""
        return self.kind not in (Kind.TEXT, Kind.ARROW) and self.name not in _DECORATIONS

    @property
    def is_area(self) -> bool:
        return self.kind not in _NOT_AREAS and self.is_annotation

    @property
    def is_line(self) -> bool:
        return self.kind in _LINES and self.is_annotation

    @property
    def is_points(self) -> bool:
        return self.kind is Kind.POINTS and self.is_annotation

    @property
    def is_image(self) -> bool:
        return self.kind is Kind.IMAGE and self.is_annotation
