"""From a `Roi` to a record that ImageJ reads as the same shape."""

import math
import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.outlines import around_axis
from unet_fiji_bridge.imagej.roi_layout import (
    AROUND_AXIS,
    BOXES,
    DETAILS,
    HEADER,
    HEADER_SIZE,
    HIGHEST,
    LOWEST,
    SECOND_HEADER,
    SPLINE,
    STRAIGHT,
    SUBPIXEL,
    TYPES_OF,
)
from unet_fiji_bridge.values.roi import VERTICES_PER_SEGMENT, Kind, Roi, Segment, Vertices

_FLOATS = struct.Struct(">4f")
_MOST_VERTICES = 65535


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
    roi_type, subtype = TYPES_OF[Kind.RECTANGLE if kind is Kind.COMPOSITE else kind]
    name = (roi.name or "").encode("utf-16-be", "replace")
    properties = _encode_properties(roi.properties)
    counters = _encode_counters(roi)
    second_at = HEADER_SIZE + len(shape.data)
    name_at = second_at + HEADER_SIZE
    wide_group = roi.group > 255
    header = HEADER.pack(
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
        appearance.options | SPLINE * roi.spline | SUBPIXEL * shape.subpixel,
        _encode_details(roi),
        roi.position,
        second_at,
    )
    second = SECOND_HEADER.pack(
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
    if roi.kind in AROUND_AXIS:
        return struct.pack(">f", roi.breadth)
    head_size = roi.appearance.marker_size if roi.kind is Kind.ARROW else 0
    return DETAILS.pack(roi.appearance.marker, head_size, roi.corner_diameter)


def _encode_shape(roi: Roi) -> _Shape:
    if roi.kind in BOXES:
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
    if roi.kind in STRAIGHT:
        return _Shape(_edges(roi.vertices), floats=roi.vertices.astype(">f4").tobytes())
    if roi.kind in AROUND_AXIS:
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
    return min(edges) >= LOWEST and max(*edges, right - left, bottom - top) <= HIGHEST
