"""ImageJ's binary ROI record: the content of a .roi file, and of each item in a TIFF's overlay.

A record is a 64-byte header, the shape's data, a second header, then name, properties and point counters.

roifile supplies the format's numbers, but not the conversion. It unwraps coordinates otherwise than ImageJ,
only logs a record whose name is cut off, miscounts names with characters beyond 16 bits, and drops a text
ROI's drawing mode.
"""

import math
import struct
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from roifile import ROI_OPTIONS, ROI_SUBTYPE, ROI_TYPE

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.outlines import around_axis
from unet_fiji_bridge.values.roi import VERTICES_PER_SEGMENT, Appearance, Kind, Roi, Segment, Vertices


class _Header(NamedTuple):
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


class _SecondHeader(NamedTuple):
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


_HEADER = struct.Struct(">4sHBx5H16shiIIHH4sii")
_SECOND_HEADER = struct.Struct(">4x3i2IIHBBIf3IH10x")
_FLOATS = struct.Struct(">4f")
_DETAILS = struct.Struct(">BBH")
_SIZE = 64

_TYPES_OF: dict[Kind, tuple[int, int]] = {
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
_KIND_OF = {types: kind for kind, types in _TYPES_OF.items()}
_BOXES = (Kind.RECTANGLE, Kind.OVAL, Kind.IMAGE, Kind.TEXT)
_STRAIGHT = (Kind.LINE, Kind.ARROW)
_AROUND_AXIS = (Kind.ELLIPSE, Kind.ROTATED_RECTANGLE)

# Plain integers, because arithmetic on enum flags would take longer than the rest of a record.
_SPLINE = int(ROI_OPTIONS.SPLINE_FIT)
_SUBPIXEL = int(ROI_OPTIONS.SUB_PIXEL_RESOLUTION)
_SCALED_STROKE = int(ROI_OPTIONS.SCALE_STROKE_WIDTH)

# ImageJ shares the 16 bits of a whole coordinate unevenly between negative and positive values.
_LOWEST, _HIGHEST = -5000, 60535
_MOST_VERTICES = 65535
_FARTHEST = 1e9
"""No image reaches this far, and all arithmetic on nearer coordinates stays finite."""


class DamagedRoiError(InputError):
    """Says what is wrong with a record. Whoever knows the file and the ROI adds them."""


def decode_rois(records: Iterable[bytes], source: str) -> list[Roi]:
    """Decode the records that were found in the file `source`."""
    return [decode_roi_in(record, source, number) for number, record in enumerate(records, 1)]


def decode_roi_in(record: bytes, source: str, which: int | str) -> Roi:
    try:
        return decode_roi(record)
    except DamagedRoiError as error:
        raise InputError(
            f"ROI {which} in {source} is damaged: {error}. Save the ROIs again from ImageJ, or use a backup."
        ) from None


def decode_roi(record: bytes) -> Roi:
    if not record.startswith(b"Iout"):
        raise DamagedRoiError("it is not an ImageJ ROI")
    header = _Header._make(_HEADER.unpack(_part(record, 0, _SIZE, "header")))
    second = _decode_second_header(record, header.second_at)
    kind = _decode_kind(header)
    # ImageJ lets a hyperstack position replace a flat one, and marks per-point positions with a negative one.
    in_hyperstack = second.channel > 0 or second.slice > 0 or second.frame > 0
    return Roi(
        kind,
        name=_decode_text(record, second.name_at, second.name_length, "name") or None,
        group=second.group or (second.wide_group if header.version >= 229 else 0),
        position=0 if in_hyperstack else max(header.position, 0),
        channel=max(second.channel, 0),
        slice=max(second.slice, 0),
        frame=max(second.frame, 0),
        stroke_width=0.0 if kind is Kind.POINTS else _decode_stroke_width(header, second),
        stroke_color=header.stroke_color,
        properties=_decode_properties(record, second),
        appearance=_decode_appearance(record, kind, header, second),
        **_decode_shape(record, kind, header, second),
    )


def _part(record: bytes, start: int, size: int, what: str) -> bytes:
    if start < 0 or size < 0 or start + size > len(record):
        raise DamagedRoiError(f"its {what} is cut off")
    return record[start : start + size]


def _decode_second_header(record: bytes, start: int) -> _SecondHeader:
    # Old versions of ImageJ wrote no second header, or one that ended after the image size.
    if start:
        _part(record, start, 36, "second header")
    data = record[start : start + _SIZE] if start else b""
    return _SecondHeader._make(_SECOND_HEADER.unpack(data.ljust(_SIZE, b"\0")))


def _decode_kind(header: _Header) -> Kind:
    if header.path_length > 0:
        return Kind.COMPOSITE
    kind = _KIND_OF.get((header.type, header.subtype)) or _KIND_OF.get((header.type, 0))
    if kind is None:
        raise DamagedRoiError(f"ImageJ has no ROI type {header.type}")
    return kind


def _decode_text(record: bytes, start: int, length: int, what: str) -> str:
    return _part(record, start, 2 * length, what).decode("utf-16-be", "replace") if start else ""


def _decode_properties(record: bytes, second: _SecondHeader) -> dict[str, str]:
    text = _decode_text(record, second.properties_at, second.properties_length, "list of properties")
    properties: dict[str, str] = {}
    key = None
    for line in text.removesuffix("\n").split("\n"):
        if ": " in line:
            key, properties[key] = line.split(": ", 1)
        elif key is not None:
            # ImageJ writes the line breaks within a value unescaped.
            properties[key] += "\n" + line
    return properties


def _decode_stroke_width(header: _Header, second: _SecondHeader) -> float:
    if second.stroke_width > _HIGHEST:
        raise DamagedRoiError("its line width is impossible")
    return second.stroke_width if second.stroke_width > 0 else float(max(header.stroke_width, 0))


def _decode_appearance(record: bytes, kind: Kind, header: _Header, second: _SecondHeader) -> Appearance:
    marker = marker_size = 0
    text = b""
    if kind is Kind.POINTS and header.version >= 226:
        marker, marker_size = header.details[0], header.stroke_width
    elif kind is Kind.ARROW:
        marker, marker_size = header.details[:2]
    elif kind is Kind.TEXT:
        font_length, text_length = struct.unpack(">8xII", _part(record, _SIZE, 16, "text"))
        size = 16 + 2 * (font_length + text_length)
        angle = _part(record, _SIZE + size, 4, "text") if header.version >= 225 else bytes(4)
        text = _part(record, _SIZE, size, "text") + angle
    options = header.options & ~(_SPLINE | _SUBPIXEL) | (_SCALED_STROKE if header.version < 228 else 0)
    opacity = second.opacity if kind is Kind.IMAGE else 255
    return Appearance(
        header.fill_color,
        opacity,
        options,
        marker,
        marker_size,
        second.label_color,
        second.label_font_size,
        text,
    )


def _decode_shape(record: bytes, kind: Kind, header: _Header, second: _SecondHeader) -> dict[str, Any]:
    """The fields of `Roi` that depend on its kind."""
    if kind is Kind.COMPOSITE:
        return _decode_path(_part(record, _SIZE, 4 * header.path_length, "outline"))
    if kind in _BOXES:
        return {
            "box": _decode_box(header),
            "corner_diameter": max(_unwrap(_DETAILS.unpack(header.details)[2]), 0),
            "image_tiff": _part(record, _SIZE, second.image_size, "image") if kind is Kind.IMAGE else b"",
        }
    if kind in _STRAIGHT:
        return {"vertices": _decode_floats(header.floats).reshape(2, 2)}
    spline = bool(header.options & _SPLINE) and kind is not Kind.POINTS
    if kind in _AROUND_AXIS:
        numbers = _decode_floats(header.floats + header.details)
        return {"vertices": numbers[:4].reshape(2, 2), "breadth": float(numbers[4]), "spline": spline}
    vertices = _decode_vertices(record, header)
    if kind is Kind.POINTS and second.counters_at:
        data = _part(record, second.counters_at, 4 * len(vertices), "list of point counters")
        packed = np.frombuffer(data, ">i4").astype(np.int32)
        positions = np.maximum(packed >> 8, 0)
        return {"vertices": vertices, "point_stack_positions": positions, "point_counters": packed & 0xFF}
    return {"vertices": vertices, "spline": spline}


def _unwrap(unsigned: int) -> int:
    return unsigned - 65536 if unsigned > _HIGHEST else unsigned


def _decode_floats(data: bytes) -> NDArray[np.float32]:
    numbers = np.frombuffer(data, ">f4").astype(np.float32)
    if not np.abs(numbers).max() <= _FARTHEST:  # NaN fails this too.
        raise DamagedRoiError("its coordinates are impossible")
    return numbers


def _decode_box(header: _Header) -> tuple[float, ...]:
    if header.options & _SUBPIXEL and header.version >= 223:
        return tuple(_decode_floats(header.floats).tolist())
    left, top = _unwrap(header.left), _unwrap(header.top)
    return left, top, _unwrap(header.right) - left, _unwrap(header.bottom) - top


def _decode_vertices(record: bytes, header: _Header) -> Vertices:
    count = header.vertex_count or int.from_bytes(header.floats[:4])
    if not count and header.type == ROI_TYPE.POINT:
        return np.zeros((0, 2), np.int32)  # A script can save a multi-point ROI before adding any points.
    if not count:
        raise DamagedRoiError("it has no points")
    if header.options & _SUBPIXEL and header.version >= 222:
        return _decode_floats(_part(record, _SIZE + 4 * count, 8 * count, "outline")).reshape(2, count).T
    data = _part(record, _SIZE, 4 * count, "outline")
    offsets = np.frombuffer(data, ">u2").astype(np.int32).reshape(2, count)
    offsets[offsets > _HIGHEST] = 0  # ImageJ allows no negative offsets from the box.
    offsets[0] += _unwrap(header.left)
    offsets[1] += _unwrap(header.top)
    return offsets.T


def _decode_path(data: bytes) -> dict[str, Any]:
    numbers = _decode_floats(data)
    values = numbers.tolist()
    starts, at = [], 0
    while at < len(values):
        if values[at] not in (0, 1, 2, 3, 4):
            raise DamagedRoiError("its outline has a step that ImageJ does not know")
        starts.append(at)
        at += 1 + 2 * VERTICES_PER_SEGMENT[int(values[at])]
    if at > len(values) or values[0] != Segment.MOVE:
        raise DamagedRoiError("its outline is cut off")
    segments = numbers[starts].astype(np.uint8).tobytes()
    return {"vertices": np.delete(numbers, starts).reshape(-1, 2), "segments": segments}


class _Shape(NamedTuple):
    """The parts of a record that depend on the ROI's kind."""

    edges: tuple[float, float, float, float]
    """left, top, right, bottom."""
    data: bytes = b""
    vertex_count: int = 0
    subpixel: bool = False
    floats: bytes = b""


def encode_roi(roi: Roi) -> bytes:
    if len(roi.vertices) > _MOST_VERTICES and roi.kind in (Kind.POLYGON, Kind.FREEHAND, Kind.TRACED):
        path = bytes([Segment.MOVE, *[Segment.LINE] * (len(roi.vertices) - 1), Segment.CLOSE])
        roi = replace(roi, kind=Kind.COMPOSITE, segments=path)
    kind, appearance = roi.kind, roi.appearance
    shape = _encode_shape(roi)
    left, top, right, bottom = shape.edges
    roi_type, subtype = _TYPES_OF[Kind.RECTANGLE if kind is Kind.COMPOSITE else kind]
    name = (roi.name or "").encode("utf-16-be", "replace")
    properties = _encode_properties(roi.properties)
    counters = _encode_counters(roi)
    second_at = _SIZE + len(shape.data)
    name_at = second_at + _SIZE
    wide_group = roi.group > 255
    header = _HEADER.pack(
        b"Iout",
        229 if wide_group else 228,
        roi_type,
        math.floor(top) & 0xFFFF,
        math.floor(left) & 0xFFFF,
        math.ceil(bottom) & 0xFFFF,
        math.ceil(right) & 0xFFFF,
        shape.vertex_count,
        shape.floats,
        appearance.marker_size if kind is Kind.POINTS else min(int(roi.stroke_width), 32767),
        len(shape.data) // 4 if kind is Kind.COMPOSITE else 0,
        roi.stroke_color,
        appearance.fill_color,
        subtype,
        appearance.options | _SPLINE * roi.spline | _SUBPIXEL * shape.subpixel,
        _encode_details(roi),
        roi.position,
        second_at,
    )
    second = _SECOND_HEADER.pack(
        roi.channel,
        roi.slice,
        roi.frame,
        name_at if name else 0,
        len(name) // 2,
        appearance.label_color,
        appearance.label_font_size,
        0 if wide_group else roi.group,
        appearance.opacity if kind is Kind.IMAGE else 0,
        len(roi.image_tiff),
        roi.stroke_width,
        name_at + len(name) if properties else 0,
        len(properties) // 2,
        name_at + len(name) + len(properties) if counters else 0,
        roi.group if wide_group else 0,
    )
    return b"".join((header, shape.data, second, name, properties, counters))


def _encode_properties(properties: Mapping[str, str]) -> bytes:
    return "".join([f"{key}: {value}\n" for key, value in properties.items()]).encode("utf-16-be", "replace")


def _encode_counters(roi: Roi) -> bytes:
    if roi.point_counters is None and roi.point_stack_positions is None:
        return b""
    packed = np.zeros(len(roi.vertices), np.int32)
    # These positions override the ROI's own in ImageJ 1.54, so they have to repeat it.
    packed += (roi.position if roi.point_stack_positions is None else roi.point_stack_positions) << 8
    packed += 0 if roi.point_counters is None else roi.point_counters
    return packed.astype(">i4").tobytes()


def _encode_details(roi: Roi) -> bytes:
    if roi.kind in _AROUND_AXIS:
        return struct.pack(">f", roi.breadth)
    head_size = roi.appearance.marker_size if roi.kind is Kind.ARROW else 0
    return _DETAILS.pack(roi.appearance.marker, head_size, roi.corner_diameter)


def _encode_shape(roi: Roi) -> _Shape:
    if roi.kind in _BOXES:
        x, y, width, height = roi.box
        edges = x, y, x + width, y + height
        subpixel = not (all(isinstance(value, int | np.integer) for value in roi.box) and _fit(edges))
        floats = _FLOATS.pack(*roi.box) if subpixel else b""
        return _Shape(edges, roi.image_tiff or roi.appearance.text, 0, subpixel, floats)
    if roi.kind is Kind.COMPOSITE:
        segments = np.frombuffer(roi.segments, np.uint8)
        sizes = 2 * np.take(VERTICES_PER_SEGMENT, segments)
        path = np.insert(roi.vertices.astype(">f4").ravel(), sizes.cumsum() - sizes, segments)
        return _Shape(_edges(roi.vertices), path.tobytes())
    if roi.kind in _STRAIGHT:
        return _Shape(_edges(roi.vertices), floats=roi.vertices.astype(">f4").tobytes())
    if roi.kind in _AROUND_AXIS:
        # ImageJ rebuilds the outline from the axis, but other programs rely on the stored one.
        return _encode_vertices(around_axis(roi))._replace(floats=roi.vertices.astype(">f4").tobytes())
    if len(roi.vertices) > _MOST_VERTICES and roi.kind is not Kind.POINTS:
        raise InputError(f"ImageJ cannot store a line of more than {_MOST_VERTICES} points.")
    return _encode_vertices(roi.vertices)


def _encode_vertices(vertices: Vertices) -> _Shape:
    left, top, _, _ = edges = _edges(vertices)
    rows = vertices.T
    subpixel = vertices.dtype.kind == "f" or not _fit(edges)
    if subpixel:
        offsets = np.floor(rows - [[math.floor(left) - 0.5], [math.floor(top) - 0.5]]).astype(np.int64)
        data = offsets.astype(">u2").tobytes() + rows.astype(">f4").tobytes()
    else:
        data = (rows - [[left], [top]]).astype(">u2").tobytes()
    if len(vertices) > _MOST_VERTICES:
        return _Shape(edges, data, 0, subpixel, len(vertices).to_bytes(4))
    return _Shape(edges, data, len(vertices), subpixel)


def _edges(vertices: Vertices) -> tuple[float, float, float, float]:
    # For a few dozen vertices, Python's own min and max are quicker than numpy's.
    xs, ys = vertices.T.tolist()
    return (min(xs), min(ys), max(xs), max(ys)) if xs else (0, 0, 0, 0)


def _fit(edges: tuple[float, float, float, float]) -> bool:
    """Whether 16-bit coordinates can express a shape with these edges."""
    left, top, right, bottom = edges
    return min(edges) >= _LOWEST and max(*edges, right - left, bottom - top) <= _HIGHEST
