"""Plots of a training's curves, and of AP against the IoU threshold."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from unet_fiji_bridge.evaluation.comparison import Comparison
from unet_fiji_bridge.evaluation.scores import count_by_overlap
from unet_fiji_bridge.values.model import Curves

_PLOTTED_IOUS = [percent / 100 for percent in range(10, 100, 5)]
_MOST_CLASSES_PLOTTED = 9


def plot_curves(curves: Curves) -> Figure:
    """Losses on the left and validation scores on the right, against the minutes spent."""
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    losses, scores = figure.subplots(1, 2, sharex=True)
    for name, points in curves.items():
        axes = losses if "loss" in name else scores
        marker = "" if name == "training loss" else "o"
        axes.plot(*zip(*points, strict=True), label=name, marker=marker, markersize=4, linewidth=1.2)
    losses.set(title="Loss", xlabel="minutes", xlim=(0, None), ylim=(0, None))
    scores.set(title="Validation scores", xlabel="minutes", ylim=(0, 1.02))
    _finish(losses)
    _finish(scores)
    return figure


def plot_ap(comparisons: Sequence[Comparison], class_names: Sequence[str]) -> Figure:
    figure = Figure(figsize=(4.6, 3.3), layout="constrained")
    axes = figure.subplots()
    lines: dict[int | None, str] = {None: "all objects"}
    if 1 < len(class_names) <= _MOST_CLASSES_PLOTTED:
        # The plot's font lacks most scripts, so such a class goes by its row in the table.
        lines |= {k: name if max(name) < "\u0500" else f"class {k}" for k, name in enumerate(class_names, 1)}
    for index, name in lines.items():
        values = [count_by_overlap(comparisons, index, iou).ap for iou in _PLOTTED_IOUS]
        # A legend leaves out names that start with an underscore.
        axes.plot(_PLOTTED_IOUS, values, label=f" {name}", marker="o", markersize=3, linewidth=1.2)
    axes.set(xlabel="IoU threshold", ylabel="AP", xlim=(0.05, 1), ylim=(0, 1.02))
    _finish(axes)
    return figure


def _finish(axes: Axes) -> None:
    axes.grid(alpha=0.3)
    for text in axes.legend().get_texts() if axes.lines else ():
        text.set_parse_math(False)  # a $ in a name is no formula
