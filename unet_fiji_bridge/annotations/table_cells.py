"""The rows and numbers of a CSV file, in whichever locale a spreadsheet saved it."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.stored import reading

_SEPARATORS = ",;\t|"
_NUMBER = re.compile(r"[-+]?((\d+|[1-9]\d{0,2}([, '\u2019]\d{3})+)(\.\d*)?|\.\d+)([eE][-+]?\d\d?)?")
_MARKS_SWAPPED = str.maketrans(".,", ",.")


class Row(NamedTuple):
    cells: dict[str, str]
    """By heading."""
    where: str
    decimal_mark: str = "."

    def number(self, heading: str) -> float:
        text = unicodedata.normalize("NFKC", self.cells.get(heading, "")).replace("\N{MINUS SIGN}", "-")
        swapped = text.translate(_MARKS_SWAPPED)
        with_point, other = (text, swapped) if self.decimal_mark == "." else (swapped, text)
        if not _NUMBER.fullmatch(with_point):
            fault = (
                "has another decimal mark than the rest" if _NUMBER.fullmatch(other) else "is not a number"
            )
            raise InputError(f"{self.where}: {heading} is {text!r}, which {fault}. Correct the table.")
        return float(re.sub(r"[^-+\d.eE]", "", with_point))


class Table(NamedTuple):
    headings: list[str]
    """In lower case."""
    rows: list[Row]
    separator: str


def read_table(path: Path, is_heading_row: Callable[[list[str]], bool]) -> Table | None:
    """The heading row also tells the separator. None if there is no such row."""
    with reading(path, "CSV table"):
        # ImageJ writes image titles in the system's encoding. They are not used, so they may be garbled.
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines(keepends=True)
        for separator in _SEPARATORS:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            for cells in reader:
                if is_heading_row(headings := _as_headings(cells)):
                    numbered = ((reader.line_num, cells) for cells in reader)
                    return Table(headings, list(_rows(numbered, headings, path)), separator)
    return None


def _as_headings(cells: list[str]) -> list[str]:
    # The µ of a unit is the one letter that a plain CSV from Excel garbles in the headings that we use.
    plain = (
        unicodedata.normalize("NFKC", cell.replace("\N{REPLACEMENT CHARACTER}m", "µm")) for cell in cells
    )
    return [cell.strip().lower() for cell in plain]


def _rows(lines: Iterator[tuple[int, list[str]]], headings: list[str], path: Path) -> Iterator[Row]:
    for number, cells in lines:
        cells, where = [cell.strip() for cell in cells], f"{path.name}, line {number}"
        if any(cells[len(headings) :]):
            raise InputError(
                f"{where} has more cells than headings. Write decimals with a point, as in 12.5."
            )
        if any(cells) and [cell.lower() for cell in cells] != headings:
            yield Row(dict(zip(headings, cells, strict=False)), where)
