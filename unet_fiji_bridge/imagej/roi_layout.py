"""The fields and numbers of ImageJ's binary ROI record.

A record is a 64-byte header, the shape's data, a second header, then name, properties and point counters.

roifile supplies the format's numbers, but not the conversion. It unwraps coordinates otherwise than ImageJ,
only logs a record whose name is cut off, miscounts names with characters beyond 16 bits, and drops a text
ROI's drawing mode.
"""

import struct
from typing import NamedTuple

from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE

from unet_fiji_bridge.values.roi import Kind


class Header(NamedTuple):
    magic: bytes
    version: int
    type: int
    top: int
    left: int
    bottom: int
    right: int
    vertex_count: int
    floats: bytes
    """An axis, a sub-pixel box, or a vertex count above 65535."""
    stroke_width: int
    path_length: int
    stroke_color: int
    fill_color: int
    subtype: int
    options: int
    details: bytes
    """A breadth, or else marker style, arrow head size and corner diameter."""
    position: int
    second_at: int


class SecondHeader(NamedTuple):
    channel: int
    slice: int
    frame: int
    name_at: int
    name_length: int
    label_color: int
    label_font_size: int
    group: int
    opacity: int
    image_size: int
    stroke_width: float
    properties_at: int
    properties_length: int
    counters_at: int
    wide_group: int


HEADER = struct.Struct(">4sHBx5H16shiIIHH4sii")
SECOND_HEADER = struct.Struct(">4x3i2IIHBBIf3IH10x")
DETAILS = struct.Struct(">BBH")
HEADER_SIZE = 64

TYPES_OF: dict[Kind, tuple[int, int]] = {
    Kind.RECTANGLE: (ROI_TYPE.RECT, 0),
    Kind.OVAL: (ROI_TYPE.OVAL, 0),
    Kind.POLYGON: (ROI_TYPE.POLYGON, 0),
    Kind.FREEHAND: (ROI_TYPE.FREEHAND, 0),
    Kind.TRACED: (ROI_TYPE.TRACED, 0),
    Kind.ELLIPSE: (ROI_TYPE.FREEHAND, ROI_SUBTYPE.ELLIPSE),
    Kind.ROTATED_RECTANGLE: (ROI_TYPE.FREEHAND, ROI_SUBTYPE.ROTATED_RECT),
    Kind.LINE: (ROI_TYPE.LINE, 0),
    Kind.POLYLINE: (ROI_TYPE.POLYLINE, 0),
    Kind.FREELINE: (ROI_TYPE.FREELINE, 0),
    Kind.ANGLE: (ROI_TYPE.ANGLE, 0),
    Kind.POINTS: (ROI_TYPE.POINT, 0),
    Kind.IMAGE: (ROI_TYPE.RECT, ROI_SUBTYPE.IMAGE),
    Kind.TEXT: (ROI_TYPE.RECT, ROI_SUBTYPE.TEXT),
    Kind.ARROW: (ROI_TYPE.LINE, ROI_SUBTYPE.ARROW),
}
BOXES = (Kind.RECTANGLE, Kind.OVAL, Kind.IMAGE, Kind.TEXT)
STRAIGHT = (Kind.LINE, Kind.ARROW)
AROUND_AXIS = (Kind.ELLIPSE, Kind.ROTATED_RECTANGLE)

# Plain integers, because arithmetic on enum flags would take longer than the rest of a record.
SPLINE = int(ROI_OPTIONS.SPLINE_FIT)
SUBPIXEL = int(ROI_OPTIONS.SUB_PIXEL_RESOLUTION)
SCALED_STROKE = int(ROI_OPTIONS.SCALE_STROKE_WIDTH)

# ImageJ shares the 16 bits of a whole coordinate unevenly between negative and positive values.
LOWEST, HIGHEST = -5000, 60535
