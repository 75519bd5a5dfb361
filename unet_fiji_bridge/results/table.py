"""Measurements of objects, as ImageJ's Measure gives them, and their CSV file."""

import csv
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.objects import FoundObject

Columns = Mapping[str, Sequence[Any]]


def measure(objects: Sequence[FoundObject], class_names: Sequence[str], image: Image, dims: int) -> Columns:
    """The table by columns. As in ImageJ, frames and slices count from 1, and pixel 0 spans 0 to 1."""
    corners = np.array([found.corner_px for found in objects], int).reshape(-1, 3)
    counts, centroids, first, last, means = _sums(objects, image.whole)
    centroids, first, last = centroids + corners + 0.5, first + corners, last + corners
    axes = [(2, "x", "width"), (1, "y", "height"), (0, "z", "depth")][:dims]
    size = "area" if dims == 2 else "volume"

    columns: dict[str, Any] = {
        "id": range(1, len(objects) + 1),
        "class": [class_names[found.class_index - 1] for found in objects],
        "frame": [found.frame + 1 for found in objects],
        "slice": centroids[:, 0].astype(int) + 1,
        f"{size}_px": counts,
        **{f"centroid_{name}_px": centroids[:, axis] for axis, name, _ in axes},
        **{f"box_{name}_px": first[:, axis] for axis, name, _ in axes},
        **{f"box_{name}_px": last[:, axis] - first[:, axis] + 1 for axis, _, name in axes},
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
        columns["time_s"] = [found.frame * image.frame_interval_s for found in objects]
    columns |= {f"mean_ch{channel}": values for channel, values in enumerate(means.T, 1)}
    columns["confidence"] = [float(found.confidence) for found in objects]
    return {name: np.asarray(values).tolist() for name, values in columns.items()}


def _sums(objects: Sequence[FoundObject], image: Image) -> tuple[Any, ...]:
    """Per object: its voxel count, the mean, least and greatest (z, y, x) in its mask, and channel means."""
    counts = np.zeros(len(objects), int)
    centroids = np.zeros((len(objects), 3))
    first, last = np.zeros((2, len(objects), 3), int)
    means = np.zeros((len(objects), image.channels))
    pixels = np.asarray(image.pixels)
    for row, found in enumerate(objects):
        voxels = np.array(found.mask.nonzero())
        counts[row] = voxels.shape[1]
        centroids[row], first[row], last[row] = voxels.sum(axis=1), voxels.min(axis=1), voxels.max(axis=1)
        values = pixels[found.frame][(slice(None), *found.box)][:, found.mask]
        means[row] = values.sum(axis=1, dtype=np.float64) / counts[row]
        for channel in np.flatnonzero(np.isnan(means[row])) if pixels.dtype.kind == "f" else ():
            # ImageJ leaves NaN pixels out of the mean.
            known = values[channel][~np.isnan(values[channel])]
            means[row, channel] = known.mean(dtype=np.float64) if known.size else np.nan
    return counts, centroids / counts[:, np.newaxis], first, last, means


def write_csv(path: Path, columns: Columns) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*(map(_cell, values) for values in columns.values()), strict=True))


def refuse_losing_table(path: Path) -> None:
    """A user's own points or measurements often lie beside their image, under the name that ours take."""
    if path.is_file():
        with path.open("rb") as file:
            if not file.readline(2**16).rstrip().endswith(b",confidence"):
                raise InputError(
                    f"{path} exists and is not a table of unet-fiji, so it is not replaced. "
                    "Choose another output folder, or move the file away. Nothing was written."
                )


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.9g}"
    # A spreadsheet would run such text as a formula.
    return (
        f"'{value}"
        if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
        else value
    )
