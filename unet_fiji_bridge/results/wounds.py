"""A wound over time: its outlines, its table and its closure curve."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations.folders import WOUND_PLOT_ENDING
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.results.guards import saving_result
from unet_fiji_bridge.results.receipts import Source
from unet_fiji_bridge.results.table import write_csv
from unet_fiji_bridge.results.wound_frames import Frame
from unet_fiji_bridge.values.roi import Roi

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TABLE_ENDING, PLOT_ENDING = ".wound.csv", WOUND_PLOT_ENDING

_CLOSED_PERCENT = 95


@dataclass(frozen=True, eq=False)
class WoundSeries:
    """One stack, or the single images of one folder."""

    name: str
    frames: Sequence[Frame] = field(repr=False)
    rois: list[Roi] = field(repr=False)
    """The wound's outlines, frame by frame. Those of a stack carry their positions."""
    frame_interval_s: float | None = None
    sources: Sequence[Source] = field(default=(), repr=False)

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
        from unet_fiji_bridge.results.wound_plot import closure_figure  # matplotlib is slow to load

        fitted = None
        if self.closure_rates:
            line = self._line(self._columns["wound_area_percent"])
            fitted = np.polyval(line, self._times[: self._open_frames])
        return closure_figure(self.name, self._columns, fitted)

    def save(self, folder: PathLike) -> list[Path]:
        """Write the table and the plot."""
        paths = series_paths(folder, self.name)
        with saving_result(paths, self.sources) as (table, plot):
            write_csv(table, {name: [row[name] for row in self.table] for name in self.table[0]})
            self.figure().savefig(plot)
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


def series_paths(folder: PathLike, name: str) -> list[Path]:
    return [Path(folder) / f"{name}{ending}" for ending in (TABLE_ENDING, PLOT_ENDING)]
