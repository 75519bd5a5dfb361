"""The plot of a training's curves."""

from matplotlib.figure import Figure

from unet_fiji_bridge.values.model import Curves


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
    for axes in (losses, scores):
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend()
    return figure
