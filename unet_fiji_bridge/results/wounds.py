"""A wound over time: its outlines, its table and its closure curve."""

import math
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import find_objects

from unet_fiji_bridge.annotations.folders import WOUND_PLOT_ENDING
from unet_fiji_bridge.annotations.wounds import Drawn
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.imagej.stored import CHECKSUM
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.results.saving import not_replaced, saving
from unet_fiji_bridge.results.scratch import Scratch, find_wound
from unet_fiji_bridge.results.table import write_csv
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.objects import FoundObject
from unet_fiji_bridge.values.roi import Roi

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLE_ENDING, PLOT_ENDING = ".wound.csv", WOUND_PLOT_ENDING

_CLOSED_PERCENT = 95


class Frame(NamedTuple):
    """The measurements of one time point."""

    image: str
    shape: tuple[int, int]
    pixel_size_um: tuple[float, float] | None
    open_area_px: int
    wound_area_px: int
    scratch: Scratch | None

    def row(self) -> dict[str, float]:
        field_px = math.prod(self.shape)
        along_y, along_x = self.scratch.direction if self.scratch else (1, 0)
        length_px = self.scratch.length_px if self.scratch else math.nan
        width_px = self.wound_area_px / length_px if self.wound_area_px else 0.0
        y_um, x_um = self.pixel_size_um or (math.nan, math.nan)
        return {
            "open_area_px": self.open_area_px,
            "open_area_um2": self.open_area_px * y_um * x_um,
            "open_area_percent": 100 * self.open_area_px / field_px,
            "wound_area_px": self.wound_area_px,
            "wound_area_um2": self.wound_area_px * y_um * x_um,
            "wound_area_percent": 100 * self.wound_area_px / field_px,
            "mean_width_px": width_px,
            "mean_width_um": width_px * y_um * x_um / math.hypot(along_y * y_um, along_x * x_um),
        }


def measure_wounds(result: Result, drawn: Drawn, known: Scratch | None) -> tuple[list[Frame], Result]:
    """For each plane of a segmented image its measurements, and the wound's pieces in all of them."""
    image, frames, pieces = result.image, [], []
    _, y_um, x_um = image.voxel_size_um
    for frame, z in np.ndindex(image.grid[:2]):
        open_area = _covered(result, frame, z) == (drawn == "wound")
        wound, known = find_wound(open_area, known)
        areas_px = int(np.count_nonzero(open_area)), int(np.count_nonzero(wound))
        frames.append(
            Frame(image.name, image.grid[2:], (y_um, x_um) if y_um and x_um else None, *areas_px, known)
        )
        pieces += [
            FoundObject(frame, (z, box[0].start, box[1].start), wound[box][np.newaxis] == value)
            for value, box in enumerate(find_objects(wound), 1)
        ]
    return frames, Result(image, pieces, ("wound",), 2)


def time_points(image: Image) -> int:
    """ImageJ calls the planes of a plain stack slices, even if they are frames."""
    return math.prod(image.grid[:2])


def _covered(result: Result, frame: int, z: int) -> NDArray[np.bool_]:
    covered = np.zeros(result.image.grid[2:], bool)
    for found in result.objects:
        if (found.frame, found.corner_px[0]) == (frame, z):
            covered[found.box[1:]] |= found.mask[0]
    return covered


@dataclass(frozen=True, eq=False)
class WoundSeries:
    """One stack, or the single images of one folder."""

    name: str
    frames: Sequence[Frame] = field(repr=False)
    rois: list[Roi] = field(repr=False)
    """The wound's outlines, frame by frame. Those of a stack carry their positions."""
    frame_interval_s: float | None = None

    @property
    def is_one_field(self) -> bool:
        """Frames that differ in size or calibration have no closure to speak of."""
        return len({(frame.shape, frame.pixel_size_um) for frame in self.frames}) == 1

    @cached_property
    def table(self) -> list[dict[str, Any]]:
        """One row for each time point. The closure rates are those of the whole series."""
        rows = zip(*self._columns.values(), strict=True)
        return [dict(zip(self._columns, row, strict=True)) | self.closure_rates for row in rows]

    @cached_property
    def closure_rates(self) -> dict[str, float]:
        """Slopes of straight lines through the frames before it has closed. Positive if it closes."""
        columns = self._columns
        if "closure_percent" not in columns:
            return {}
        per = "h" if "time_h" in columns else "frame"
        area, width = ("um2", "um") if "wound_area_um2" in columns else ("px", "px")
        rising = {
            f"closure_rate_percent_per_{per}": columns["closure_percent"],
            f"closure_rate_{area}_per_{per}": np.negative(columns[f"wound_area_{area}"]),
        }
        if np.isfinite(widths := columns[f"mean_width_{width}"]).all():
            rising[f"width_rate_{width}_per_{per}"] = np.negative(widths)
        return {name: float(self._line(values)[0]) for name, values in rising.items()}

    def __str__(self) -> str:
        first, last = self.table[0], self.table[-1]
        text = f"{self.name}: the wound covers {first['wound_area_percent']:.1f}% of the field"
        if len(self.frames) > 1:
            text += f" in frame 1 and {last['wound_area_percent']:.1f}% in frame {last['frame']}"
        if self.closure_rates:
            per = "hour" if "time_h" in first else "frame"
            text += (
                f". It closes by {next(iter(self.closure_rates.values())):.3g}% of its first area per {per}"
            )
        return f"{text}."

    def figure(self) -> "Figure":
        """The areas on the left and the mean width on the right."""
        from matplotlib.figure import Figure

        columns, times = self._columns, self._times
        figure = Figure(figsize=(10, 3.8), layout="constrained")
        figure.suptitle(self.name, parse_math=False)
        areas, widths = figure.subplots(1, 2, sharex=True)
        areas.plot(times, columns["open_area_percent"], "o:", color="grey", label="all open area")
        areas.plot(times, columns["wound_area_percent"], "o-", label="wound")
        if self.closure_rates:
            fitted = times[: self._open_frames]
            areas.plot(
                fitted, np.polyval(self._line(columns["wound_area_percent"]), fitted), "k--", label="fit"
            )
        areas.legend()
        calibrated = "mean_width_um" in columns
        widths.plot(times, columns["mean_width_um" if calibrated else "mean_width_px"], "o-")
        for axes, label in (
            (areas, "% of the field"),
            (widths, f"mean width ({'µm' if calibrated else 'px'})"),
        ):
            axes.set(xlabel="hours" if "time_h" in columns else "frame", ylabel=label)
            axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
            axes.grid(alpha=0.3)
        return figure

    def save(self, folder: PathLike) -> list[Path]:
        """Write the table and the plot."""
        paths = series_paths(folder, self.name)
        refuse_losing_series(*paths)
        with saving(paths) as (table, plot):
            write_csv(table, {name: [row[name] for row in self.table] for name in self.table[0]})
            self.figure().savefig(plot, metadata={CHECKSUM: _checksum(table)})
        return paths

    @cached_property
    def _columns(self) -> dict[str, list[Any]]:
        count, rows = len(self.frames), [frame.row() for frame in self.frames]
        columns: dict[str, list[Any]] = {
            "image": [frame.image for frame in self.frames],
            "frame": list(range(1, count + 1)),
        }
        if self.frame_interval_s:
            columns["time_h"] = [index * self.frame_interval_s / 3600 for index in range(count)]
        calibrated = any(frame.pixel_size_um for frame in self.frames)
        columns |= {name: [row[name] for row in rows] for name in rows[0] if calibrated or "_um" not in name}
        if count > 1 and self.is_one_field and (first_px := self.frames[0].wound_area_px):
            columns["closure_percent"] = [100 * (1 - frame.wound_area_px / first_px) for frame in self.frames]
        return columns

    @property
    def _times(self) -> list[float]:
        return self._columns.get("time_h", self._columns["frame"])

    @property
    def _open_frames(self) -> int:
        """Frames after the closure would flatten the line."""
        closed = np.greater_equal(self._columns["closure_percent"], _CLOSED_PERCENT)
        return max(int(closed.argmax()), 2) if closed.any() else len(closed)

    def _line(self, values: Any) -> NDArray[np.float64]:
        return np.polyfit(self._times[: self._open_frames], values[: self._open_frames], 1)


def refuse_losing_series(table: Path, plot: Path) -> None:
    """Stop if there is a table, unless it is as `save` left it. Its checksum is kept in the plot."""
    import PIL.Image

    if table.exists():
        with suppress(OSError), PIL.Image.open(plot) as picture:
            if picture.info.get(CHECKSUM) == _checksum(table):
                return
        raise not_replaced(table, "has been edited, or has lost its plot")


def _checksum(table: Path) -> str:
    return f"{zlib.crc32(table.read_bytes()):08x}"


def series_paths(folder: PathLike, name: str) -> list[Path]:
    return [Path(folder) / f"{name}{ending}" for ending in (TABLE_ENDING, PLOT_ENDING)]
