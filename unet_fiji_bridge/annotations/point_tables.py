"""Points from a CSV file, as ImageJ's Results table or a spreadsheet saves it."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from unet_fiji_bridge.annotations.classes import Clue
from unet_fiji_bridge.annotations.drawing import Point, counter_clue
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.calibration import Calibration
from unet_fiji_bridge.imagej.stored import reading
from unet_fiji_bridge.imagej.units import means_uncalibrated, micrometres_per
from unet_fiji_bridge.values.image import Image

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_COORDINATE = re.compile(r"([xyz])(?:[\s_(\[]+(\w+)[)\]]?)?")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d{1,2})?")
_THOUSANDS_GAP = re.compile(r"(?<=\d)[ '](?=\d{3}\b)")
_IMAGEJ_COLUMNS = {"area", "mean", "counter", "ch"}


class _Column(NamedTuple):
    heading: str
    pixel_size: float = 1.0
    """In the column's unit."""
    origin_px: float = 0.0


class _Row(NamedTuple):
    cells: dict[str, str]
    where: str

    def number(self, heading: str) -> float:
        text = unicodedata.normalize("NFKC", self.cells.get(heading, "")).replace("\N{MINUS SIGN}", "-")
        text = _THOUSANDS_GAP.sub("", text)
        if not _NUMBER.fullmatch(text):
            raise InputError(
                f"{self.where}: {heading} is {text!r}, which is not a number. Correct the table."
            )
        return float(text.replace(",", "."))


def read_point_table(path: Path, image: Image) -> list[Point]:
    with reading(path, "CSV table"):
        headings, rows = _table(path)
    columns = _coordinate_columns(headings, path, image)
    _check_decimal_marks(rows, [column.heading for column in columns.values()])
    frames, slices, height, width = image.grid
    # In a plain stack ImageJ calls every plane a slice.
    frame_heading = "slice" if slices == 1 and "frame" not in headings else "frame"
    for size, needed, there in (
        (frames, "frame", frame_heading in headings),
        (slices, "slice", "slice" in headings or "z" in columns),
    ):
        if size > 1 and not there:
            raise InputError(f"{image.name} has {size} {needed}s, so {path.name} needs a column '{needed}'.")

    points = []
    for row in rows:
        at = {axis: row.number(c.heading) / c.pixel_size + c.origin_px for axis, c in columns.items()}
        # Beside an area, ImageJ's X and Y are a centroid, which it counts from the pixel's corner.
        shift = 0.5 if "area" in headings and columns["x"].heading == "x" and row.number("area") else 0
        y, x = at["y"] - shift, at["x"] - shift
        z = at["z"] if "z" in at else row.number("slice") - 1 if slices > 1 else 0
        frame = row.number(frame_heading) - 1 if frames > 1 else 0
        inside = all(-1 < value <= size for value, size in ((y, height), (x, width)))
        if not (inside and -0.5 <= z < slices - 0.5 and frame in range(frames)):
            raise InputError(
                f"{row.where}: the point (x {x:g} px, y {y:g} px, slice {z + 1:g}, frame {frame + 1:g}) is "
                f"outside {image.name}. Check the units. Slices and frames count from 1."
            )
        points.append(Point(int(frame), z, y, x, _clue(row)))
    return points


def _table(path: Path) -> tuple[list[str], list[_Row]]:
    """The heading row is the first with x and y in it, which also tells the separator."""
    # ImageJ writes image titles in the system's encoding. They are not used, so they may be garbled.
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines(keepends=True)
    for separator in ",;\t|":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        for cells in reader:
            headings = [unicodedata.normalize("NFKC", cell).strip().lower() for cell in cells]
            if {"x", "y"} <= {found[1] for found in map(_COORDINATE.fullmatch, headings) if found}:
                numbered = ((reader.line_num, cells) for cells in reader)
                return headings, list(_rows(numbered, headings, path))
    raise InputError(
        f"{path.name} has no heading row with the columns X and Y, or x_px and y_px. "
        "Add one, and save the table as CSV (UTF-8)."
    )


def _rows(lines: Iterator[tuple[int, list[str]]], headings: list[str], path: Path) -> Iterator[_Row]:
    for number, cells in lines:
        cells, where = [cell.strip() for cell in cells], f"{path.name}, line {number}"
        if any(cells[len(headings) :]):
            raise InputError(
                f"{where} has more cells than headings. Write decimals with a point, as in 12.5."
            )
        if any(cells) and [cell.lower() for cell in cells] != headings:
            yield _Row(dict(zip(headings, cells, strict=False)), where)


def _check_decimal_marks(rows: list[_Row], headings: list[str]) -> None:
    """Where both marks occur, one of them separates thousands."""
    cells = [(row, row.cells.get(heading, "")) for row in rows for heading in headings]
    commas, points = ([(row, text) for row, text in cells if mark in text] for mark in ",.")
    if commas and points:
        row, text = min(commas, points, key=len)[0]
        raise InputError(
            f"{row.where}: {text} has another decimal mark than other rows. "
            "Save the table without thousands separators."
        )


def _coordinate_columns(headings: list[str], path: Path, image: Image) -> dict[str, _Column]:
    columns = {}
    for index, axis in enumerate("zyx"):
        found = [match for match in map(_COORDINATE.fullmatch, headings) if match and match[1] == axis]
        if not found or (axis == "z" and image.grid[1] == 1):
            continue
        heading, unit = min(found, key=lambda match: not (match[2] and means_uncalibrated(match[2]))).group(
            0, 2
        )
        size_um, imagej_size = image.voxel_size_um[index], _size_in_imagej(image, index)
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


def _clue(row: _Row) -> Clue | None:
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
