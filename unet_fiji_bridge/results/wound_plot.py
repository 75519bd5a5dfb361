"""The plot of a closing wound."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from numpy.typing import NDArray


def closure_figure(
    title: str, columns: Mapping[str, Sequence[Any]], fitted_percent: NDArray[Any] | None
) -> Figure:
    """The areas on the left, with a fit to the first frames, and the mean width on the right."""
    times = columns.get("time_h", columns["frame"])
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    # A folder's name may hold bytes that are no text.
    figure.suptitle(title.encode(errors="replace").decode(), parse_math=False)
    areas, widths = figure.subplots(1, 2, sharex=True)
    areas.plot(times, columns["open_area_percent"], "o:", color="grey", label="all open area")
    areas.plot(times, columns["wound_area_percent"], "o-", label="wound")
    if fitted_percent is not None:
        areas.plot(times[: len(fitted_percent)], fitted_percent, "k--", label="fit")
    areas.legend()
    column, unit = ("mean_width_um", "µm") if "mean_width_um" in columns else ("mean_width_px", "px")
    widths.plot(times, columns[column], "o-")
    for axes, label in ((areas, "% of the field"), (widths, f"mean width ({unit})")):
        axes.set(xlabel="hours" if "time_h" in columns else "frame", ylabel=label)
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
        axes.grid(alpha=0.3)
    return figure
