"""Points from a CSV file, as ImageJ's Results table or a spreadsheet saves it."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from unet_fiji_bridge.annotations.classes import Clue
from unet_fiji_bridge.annotations.drawing import Point, counter_clue
from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.annotations.table_cells import Row, Table, read_table
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.calibration import Calibration
from unet_fiji_bridge.imagej.images import IMAGE_SUFFIXES
from unet_fiji_bridge.imagej.units import means_uncalibrated, micrometres_per
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import check_labelling_fits

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_COORDINATE = re.compile(r"([xyz])(?:[\s_(\[]+(\w+)[)\]]?)?")
_IMAGEJ_COLUMNS = {"area", "mean", "counter", "ch"}


class _Column(NamedTuple):
    heading: str
    pixel_size: float = 1.0
    """In the column's unit."""
    origin_px: float = 0.0


def read_point_table(path: Path, image: Image) -> list[Point]:
    check_labelling_fits(image)
    table = read_table(path, _has_x_and_y)
    if table is None:
        raise InputError(
            f"{path.name} has no heading row with the columns X and Y, or x_px and y_px. "
            "Add one, and save the table as CSV (UTF-8)."
        )
    _check_one_image(table, path)
    columns = _coordinate_columns(table.headings, path, image)
    columns |= _plane_columns(table.headings, "z" in columns, path, image)
    return _in_the_tables_locale(table, lambda row: _point(row, columns, image))


def _has_x_and_y(headings: list[str]) -> bool:
    return {"x", "y"} <= {found[1] for found in map(_COORDINATE.fullmatch, headings) if found}


def _check_one_image(table: Table, path: Path) -> None:
    """ImageJ's Results table keeps growing from image to image. Its Label starts with the image's title."""
    titles = dict.fromkeys(row.cells.get("label", "").partition(":")[0] for row in table.rows)
    if len(images := [title for title in titles if title.lower().endswith(IMAGE_SUFFIXES)]) > 1:
        raise InputError(f"{path.name} has points of {listing(images)}. Save one table for each image.")


def _in_the_tables_locale(table: Table, point_of: Callable[[Row], Point]) -> list[Point]:
    """1,024 can be two numbers. The decimal mark is the one that puts every point inside the image."""
    has_commas = any("," in cell for row in table.rows for cell in row.cells.values())
    readings, failures = [], []
    # Where points separate thousands, commas do not separate cells.
    for mark in ".," if has_commas or table.separator != "," else ".":
        points: list[Point] = []
        try:
            points.extend(point_of(row._replace(decimal_mark=mark)) for row in table.rows)
        except InputError as error:
            failures.append((len(points), error))
        else:
            readings.append(points)
    if not readings:
        raise max(failures, key=lambda failure: failure[0])[1]
    for row, first, second in zip(table.rows, readings[0], readings[-1], strict=True):
        if first != second:
            raise InputError(
                f"{row.where}: the point could be at x {first.x:g}, y {first.y:g} or at x {second.x:g}, "
                f"y {second.y:g} px. Save the table without thousands separators, or with two decimals."
            )
    return readings[0]


def _point(row: Row, columns: dict[str, _Column], image: Image) -> Point:
    at = {axis: row.number(c.heading) / c.pixel_size + c.origin_px for axis, c in columns.items()}
    # Beside an area, ImageJ's X and Y are a centroid, which it counts from the pixel's corner.
    shift = 0.5 if "area" in row.cells and columns["x"].heading == "x" and row.number("area") else 0
    frame, z, y, x = at.get("t", 0), at.get("z", 0), at["y"] - shift, at["x"] - shift
    frames, slices, height, width = image.grid
    if not (-1 < y <= height and -1 < x <= width and -0.5 <= z < slices - 0.5 and frame in range(frames)):
        raise InputError(
            f"{row.where}: the point (x {x:g} px, y {y:g} px, slice {z + 1:g}, frame {frame + 1:g}) is "
            f"outside {image.name}. Check the units. Slices and frames count from 1."
        )
    return Point(int(frame), z, y, x, _clue(row))


def _plane_columns(headings: list[str], has_z: bool, path: Path, image: Image) -> dict[str, _Column]:
    frames, slices = image.grid[:2]
    # In a plain stack ImageJ calls every plane a slice.
    frame_heading = "slice" if slices == 1 and "frame" not in headings else "frame"
    columns = {}
    for axis, size, needed, heading in (
        ("t", frames, "frame", frame_heading),
        ("z", slices, "slice", "slice"),
    ):
        if size > 1 and not (axis == "z" and has_z):
            if heading not in headings:
                raise InputError(
                    f"{image.name} has {size} {needed}s, so {path.name} needs a column '{needed}'."
                )
            columns[axis] = _Column(heading, origin_px=-1)
    return columns


def _coordinate_columns(headings: list[str], path: Path, image: Image) -> dict[str, _Column]:
    columns = {}
    for index, axis in enumerate("zyx"):
        found = [match for match in map(_COORDINATE.fullmatch, headings) if match and match[1] == axis]
        if not found or (axis == "z" and image.grid[1] == 1):
            continue
        size_um, imagej_size = image.voxel_size_um[index], _size_in_imagej(image, index)
        heading, unit = min(found, key=partial(_uncertainty, size_um)).group(0, 2)
        if headings.count(heading) > 1:
            raise InputError(f"{path.name} has several columns named {heading}. Keep one.")
        if unit is None and (headings[0] == "" or _IMAGEJ_COLUMNS & {*headings}):
            columns[axis] = _imagej_column(axis, imagej_size, image)
        elif means_uncalibrated(unit) if unit else imagej_size == 1:
            columns[axis] = _Column(heading)
        elif unit and (unit_um := micrometres_per(unit)) and size_um:
            columns[axis] = _Column(heading, size_um / unit_um)
        elif unit:
            raise InputError(
                f"Cannot turn the column {heading} of {path.name} into pixels of {image.name}. "
                f"Name it {axis}_px, or name it {axis}_um and give the image's --pixel-size."
            )
        else:
            raise InputError(
                f"{image.name} is calibrated, so the column {heading} of {path.name} could be in pixels or "
                "in µm. Name the columns x_px and y_px, or x_um and y_um."
            )
    return columns


def _uncertainty(size_um: float | None, heading: re.Match[str]) -> int:
    """Of several columns for one axis, pixels are best, then a stated length, then a bare X."""
    if not (unit := heading[2]):
        return 2
    return 0 if means_uncalibrated(unit) else 1 if size_um and micrometres_per(unit) else 3


def _imagej_column(axis: str, pixel_size: float, image: Image) -> _Column:
    """Measure counts from the origin that is set in Image > Properties, and upwards if y is inverted."""
    description = image.whole.display.get("imagej", {})
    origin_px = description.get(f"{axis}origin", 0)
    if axis == "y" and description.get("inverty"):
        return _Column(axis, -pixel_size, origin_px or image.grid[2] - 1)
    return _Column(axis, pixel_size, origin_px)


def _size_in_imagej(image: Image, axis: int) -> float:
    """ImageJ measures in the file's own unit, even if that is the inch of a print resolution."""
    calibration: Calibration = image.display.get("calibration") or Calibration.of(image)
    return 1.0 if means_uncalibrated(calibration.units[axis]) else calibration.sizes[axis] or 1.0


def _clue(row: Row) -> Clue | None:
    """None for a point to ignore."""
    text = row.cells.get("class", "").removeprefix("'")
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise InputError(f"{row.where}: the class {text} is garbled. Save the table as CSV (UTF-8).")
    if text.lower() == "ignore":
        return None
    if text.isdecimal():
        return Clue(f"Class {text}", weak=True)
    if "#" in text:
        raise InputError(f"{row.where}: a class name cannot contain #. Rename {text}.")
    if text:
        return Clue(unicodedata.normalize("NFC", text))
    return counter_clue(int(row.number("counter")) if row.cells.get("counter") else 0)
