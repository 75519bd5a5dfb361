"""Measurements of objects, as ImageJ's Measure gives them, and their CSV file."""

import csv
from collections.abc import Iterator, Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labelling import Labelling
from unet_fiji_bridge.values.lazy import channels_in, reading_boxes

Columns = Mapping[str, Sequence[Any] | NDArray[Any]]

_ROWS_AT_ONCE = 2**14


def measure(objects: Labelling, class_names: Sequence[str], image: Image, dims: int) -> Columns:
    """The table by columns. As in ImageJ, frames and slices count from 1, and pixel 0 spans 0 to 1."""
    counts, centroids, corners, shapes = objects.extents
    frames, centroids, corners, shapes = corners[:, 0], centroids[:, 1:] + 0.5, corners[:, 1:], shapes[:, 1:]
    axes = [(2, "x", "width"), (1, "y", "height"), (0, "z", "depth")][:dims]
    size = "area" if dims == 2 else "volume"

    columns: dict[str, Any] = {
        "id": np.arange(1, len(objects) + 1),
        "class": np.array(class_names, object)[objects.classes - 1],
        "frame": frames + 1,
        "slice": centroids[:, 0].astype(int) + 1,
        f"{size}_px": counts,
        **{f"centroid_{name}_px": centroids[:, axis] for axis, name, _ in axes},
        **{f"box_{name}_px": corners[:, axis] for axis, name, _ in axes},
        **{f"box_{name}_px": shapes[:, axis] for axis, _, name in axes},
    }
    steps_um = {axis: step for axis, _, _ in axes if (step := image.voxel_size_um[axis])}
    if len(steps_um) == dims:
        columns[f"{size}_um{dims}"] = counts * prod(steps_um.values())
    for pattern, part in (("centroid_{}", 1), ("box_{}", 1), ("box_{}", 2)):
        for names in axes:
            if step := steps_um.get(names[0]):
                stem = pattern.format(names[part])
                columns[f"{stem}_um"] = columns[f"{stem}_px"] * step
    if image.frame_interval_s and image.grid[0] > 1:
        columns["time_s"] = frames * image.frame_interval_s
    columns |= {f"mean_ch{channel}": values for channel, values in enumerate(_means(objects, image.whole), 1)}
    return columns | {"confidence": objects.confidences}


def _means(objects: Labelling, image: Image) -> NDArray[np.float64]:
    """(channels, objects). The image is read a box at a time."""
    totals, counts = np.zeros((2, image.channels, len(objects)))
    for box in reading_boxes(image.pixels):
        runs = objects.runs.within(box, image.grid)
        for channel, values in enumerate(channels_in(image.pixels, box)[0] if len(runs.ids) else ()):
            known = runs.lengths.astype(float)
            # ImageJ leaves NaN pixels out of the mean.
            if values.dtype.kind == "f" and (unknown := np.isnan(values)).any():
                values, known = np.where(unknown, 0, values), runs.totals(~unknown)
            with np.errstate(invalid="ignore"):
                np.add.at(totals[channel], runs.ids - 1, runs.totals(values))
            np.add.at(counts[channel], runs.ids - 1, known)
    return np.asarray(totals / np.where(counts, counts, np.nan))


def rows_of(columns: Columns) -> list[dict[str, Any]]:
    lists = (np.asarray(values).tolist() for values in columns.values())
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def write_csv(path: Path, columns: Columns) -> None:
    # A file's name may hold bytes that are no text.
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for start in range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE):
            parts = (values[start : start + _ROWS_AT_ONCE] for values in columns.values())
            writer.writerows(zip(*map(_cells, parts), strict=True))


def _cells(values: Sequence[Any] | NDArray[Any]) -> Iterator[Any]:
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        return map("{:.9g}".format if values.dtype.kind == "f" else str, values.tolist())
    return map(_cell, values)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.9g}"
    # A spreadsheet would run such text as a formula.
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )
