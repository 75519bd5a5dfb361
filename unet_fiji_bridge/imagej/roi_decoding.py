"""From a record to a `Roi`, as ImageJ reads it."""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray
from roifile import ROI_TYPE

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.roi_layout import (
    AROUND_AXIS,
    BOXES,
    DETAILS,
    HEADER,
    HEADER_SIZE,
    HIGHEST,
    SCALED_STROKE,
    SECOND_HEADER,
    SPLINE,
    STRAIGHT,
    SUBPIXEL,
    TYPES_OF,
    Header,
    SecondHeader,
)
from unet_fiji_bridge.values.roi import VERTICES_PER_SEGMENT, Appearance, Kind, Roi, Segment, Vertices

_KIND_OF = {types: kind for kind, types in TYPES_OF.items()}
_FARTHEST = 1e9
"""No image reaches this far, and all arithmetic on nearer coordinates stays finite."""


class DamagedRoiError(InputError):
    """Says what is wrong with a record. Whoever knows the file and the ROI adds them."""


def decode_roi(record: bytes) -> Roi:
    if not record.startswith(b"Iout"):
        raise DamagedRoiError("it is not an ImageJ ROI")
    header = Header._make(HEADER.unpack(_part(record, 0, HEADER_SIZE, "header")))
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


def _decode_second_header(record: bytes, start: int) -> SecondHeader:
    # Old versions of ImageJ wrote no second header, or one that ended after the image size.
    if start:
        _part(record, start, 36, "second header")
    data = record[start : start + HEADER_SIZE] if start else b""
    return SecondHeader._make(SECOND_HEADER.unpack(data.ljust(HEADER_SIZE, b"\0")))


def _decode_kind(header: Header) -> Kind:
    if header.path_length > 0:
        return Kind.COMPOSITE
    kind = _KIND_OF.get((header.type, header.subtype)) or _KIND_OF.get((header.type, 0))
    if kind is None:
        raise DamagedRoiError(f"ImageJ has no ROI type {header.type}")
    return kind


def _decode_text(record: bytes, start: int, length: int, what: str) -> str:
    return _part(record, start, 2 * length, what).decode("utf-16-be", "replace") if start else ""


def _decode_properties(record: bytes, second: SecondHeader) -> dict[str, str]:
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


def _decode_stroke_width(header: Header, second: SecondHeader) -> float:
    if second.stroke_width > HIGHEST:
        raise DamagedRoiError("its line width is impossible")
    return second.stroke_width if second.stroke_width > 0 else float(max(header.stroke_width, 0))


def _decode_appearance(record: bytes, kind: Kind, header: Header, second: SecondHeader) -> Appearance:
    marker = marker_size = 0
    text = b""
    if kind is Kind.POINTS and header.version >= 226:
        marker, marker_size = header.details[0], header.stroke_width
    elif kind is Kind.ARROW:
        marker, marker_size = header.details[:2]
    elif kind is Kind.TEXT:
        font_length, text_length = struct.unpack(">8xII", _part(record, HEADER_SIZE, 16, "text"))
        size = 16 + 2 * (font_length + text_length)
        angle = _part(record, HEADER_SIZE + size, 4, "text") if header.version >= 225 else bytes(4)
        text = _part(record, HEADER_SIZE, size, "text") + angle
    options = header.options & ~(SPLINE | SUBPIXEL) | (SCALED_STROKE if header.version < 228 else 0)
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


def _decode_shape(record: bytes, kind: Kind, header: Header, second: SecondHeader) -> dict[str, Any]:
    """The fields of `Roi` that depend on its kind."""
    if kind is Kind.COMPOSITE:
        return _decode_path(_part(record, HEADER_SIZE, 4 * header.path_length, "outline"))
    if kind in BOXES:
        return {
            "box": _decode_box(header),
            "corner_diameter": max(_unwrap(DETAILS.unpack(header.details)[2]), 0),
            "image_tiff": _part(record, HEADER_SIZE, second.image_size, "image")
            if kind is Kind.IMAGE
            else b"",
        }
    if kind in STRAIGHT:
        return {"vertices": _decode_floats(header.floats).reshape(2, 2)}
    spline = bool(header.options & SPLINE) and kind is not Kind.POINTS
    if kind in AROUND_AXIS:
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
    return unsigned - 65536 if unsigned > HIGHEST else unsigned


def _decode_floats(data: bytes) -> NDArray[np.float32]:
    numbers = np.frombuffer(data, ">f4").astype(np.float32)
    if not np.abs(numbers).max() <= _FARTHEST:  # NaN fails this too.
        raise DamagedRoiError("its coordinates are impossible")
    return numbers


def _decode_box(header: Header) -> tuple[float, ...]:
    if header.options & SUBPIXEL and header.version >= 223:
        return tuple(_decode_floats(header.floats).tolist())
    left, top = _unwrap(header.left), _unwrap(header.top)
    return left, top, _unwrap(header.right) - left, _unwrap(header.bottom) - top


def _decode_vertices(record: bytes, header: Header) -> Vertices:
    count = header.vertex_count or int.from_bytes(header.floats[:4])
    if not count and header.type == ROI_TYPE.POINT:
        return np.zeros((0, 2), np.int32)  # A script can save a multi-point ROI before adding any points.
    if not count:
        raise DamagedRoiError("it has no points")
    if header.options & SUBPIXEL and header.version >= 222:
        return (
            _decode_floats(_part(record, HEADER_SIZE + 4 * count, 8 * count, "outline")).reshape(2, count).T
        )
    data = _part(record, HEADER_SIZE, 4 * count, "outline")
    offsets = np.frombuffer(data, ">u2").astype(np.int32).reshape(2, count)
    offsets[offsets > HIGHEST] = 0  # ImageJ allows no negative offsets from the box.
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
