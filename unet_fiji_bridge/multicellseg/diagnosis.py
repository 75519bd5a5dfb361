"""How well each stage of a MultiCellSeg model separates background from cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.evaluation.scores import Counts
from unet_fiji_bridge.multicellseg.cascade import COMBINED, set_confidences
from unet_fiji_bridge.multicellseg.features import FEATURE_COUNTS, features_of
from unet_fiji_bridge.multicellseg.planes import grey_plane, resized, working_shape
from unet_fiji_bridge.multicellseg.prediction import Predictor, predictor
from unet_fiji_bridge.multicellseg.samples import Truth, truths_of
from unet_fiji_bridge.values.jobs import PredictionSettings
from unet_fiji_bridge.values.labels import Example
from unet_fiji_bridge.values.model import Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)

_AFTER_REGIONS, _FINAL = "after region SVM", "after graph cut"


class FMeasures(NamedTuple):
    """Per pixel. NaN for a kind that is neither there nor found."""

    cells: float
    background: float


class Roc(NamedTuple):
    """Background is the positive class. NaN if the image has only one kind."""

    true_positive_rates: NDArray[np.float64]
    """At `FALSE_POSITIVE_RATES`."""
    area: float


@dataclass(frozen=True)
class Diagnosis:
    """Each figure is the mean over the annotated planes that define it."""

    f_measures: Mapping[str, FMeasures]
    """Of each feature set alone, their combination, and the two stages after it."""
    rocs: Mapping[str, Roc]
    """Of each feature set alone, and their combination."""

    def __str__(self) -> str:
        lines = [f"{'MultiCellSeg':<18}{'F cells':>9}{'F background':>14}{'ROC area':>10}"]
        for name, (cells, background) in self.f_measures.items():
            area = f"{self.rocs[name].area:>10.3f}" if name in self.rocs else ""
            lines.append(f"{name:<18}{cells:>9.3f}{background:>14.3f}{area}")
        return "\n".join(lines)

    def as_dict(self) -> dict[str, Any]:
        """Plain JSON values, with None for what is undefined."""
        stages = {
            name: {"f_measure_cells": _plain(scores.cells), "f_measure_background": _plain(scores.background)}
            for name, scores in self.f_measures.items()
        }
        for name, roc in self.rocs.items():
            stages[name] |= {
                "roc_area": _plain(roc.area),
                "true_positive_rates": _plain(roc.true_positive_rates),
            }
        return {**stages[_FINAL], "false_positive_rates": _plain(FALSE_POSITIVE_RATES), "stages": stages}

    def figure(self) -> "Figure":
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5.5, 5), layout="constrained")
        axes = figure.subplots()
        for name, roc in self.rocs.items():
            style: dict[str, Any] = (
                {"color": "black", "linewidth": 2} if name == COMBINED else {"linewidth": 1}
            )
            axes.plot(
                FALSE_POSITIVE_RATES, roc.true_positive_rates, label=f"{name} ({roc.area:.3f})", **style
            )
        axes.set(title="ROC of the patch confidence", xlim=(0, 1), ylim=(0, 1.01))
        axes.set(xlabel="cell pixels taken for background", ylabel="background pixels found")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
        return figure


def diagnose(model: Model, examples: Sequence[Example]) -> Diagnosis:
    """The examples' objects must be of the model's class."""
    whole = predictor([model], PredictionSettings())
    cascade = whole.cascades[0]
    truths = list(truths_of(examples, cascade.drawn))
    scores: dict[str, list[FMeasures]] = {name: [] for name in (*FEATURE_COUNTS, COMBINED, _AFTER_REGIONS)}
    rocs: dict[str, list[Roc]] = {name: [] for name in (*FEATURE_COUNTS, COMBINED)}
    for truth in truths:
        shape = working_shape(truth.image, model.voxel_size_um)
        features = features_of(
            grey_plane(truth.image, truth.frame, truth.z, shape), cascade.settings.patch_size_px
        )
        grid = features.grid
        pixels = [
            grid.means(resized(mask, shape)) * grid.sizes_px for mask in (truth.background, truth.cells)
        ]
        alone = np.moveaxis(set_confidences(cascade.svms, features.sets), -1, 0)
        stages = (*alone, cascade.patch_log_odds(features.sets), cascade.log_odds(features))
        for name, confidences in zip(scores, stages, strict=True):
            scores[name].append(f_measures_of(confidences > 0, *pixels))
            if name in rocs:
                rocs[name].append(roc_of(confidences, *pixels))
    return Diagnosis(
        {**{name: _mean_scores(each) for name, each in scores.items()}, _FINAL: f_measures(whole, truths)},
        {name: _mean_roc(each) for name, each in rocs.items()},
    )


def f_measures(whole: Predictor, truths: Iterable[Truth]) -> FMeasures:
    """Of the final contours."""
    is_wound = whole.cascades[0].drawn == "wound"
    return _mean_scores(
        [
            f_measures_of(whole.plane(t.image, t.frame, t.z)[0] == is_wound, t.background, t.cells)
            for t in truths
        ]
    )


def f_measures_of(found: NDArray[np.bool_], background: NDArray[Any], cells: NDArray[Any]) -> FMeasures:
    """`found` is the background. The others are masks, or each patch's number of such pixels."""
    open_found, open_missed = background[found].sum(), background[~found].sum()
    cells_found, cells_missed = cells[~found].sum(), cells[found].sum()
    return FMeasures(
        Counts(cells_found, open_missed, cells_missed).f1, Counts(open_found, cells_missed, open_missed).f1
    )


def roc_of(confidences: NDArray[np.float32], background: NDArray[Any], cells: NDArray[Any]) -> Roc:
    """Per pixel, from each patch's confidence and its numbers of background and cell pixels."""
    if not (background.any() and cells.any()):
        return Roc(np.full(len(FALSE_POSITIVE_RATES), np.nan), np.nan)
    _, ranks = np.unique(-confidences.ravel(), return_inverse=True)
    true, false = (np.append(0, np.bincount(ranks, kind.ravel()).cumsum()) for kind in (background, cells))
    true, false = true / true[-1], false / false[-1]
    return Roc(np.interp(FALSE_POSITIVE_RATES, false, true), float(np.trapezoid(true, false)))


def _mean_scores(scores: Sequence[FMeasures]) -> FMeasures:
    return FMeasures(*_mean(np.reshape(scores, (-1, 2))).tolist())


def _mean_roc(rocs: Sequence[Roc]) -> Roc:
    rates = np.reshape([roc.true_positive_rates for roc in rocs], (-1, len(FALSE_POSITIVE_RATES)))
    return Roc(_mean(rates), float(_mean(np.array([roc.area for roc in rocs]))))


def _mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Over the first axis, without the NaNs. Unlike `np.nanmean`, it is quiet if there is nothing else."""
    with np.errstate(invalid="ignore"):
        means: NDArray[np.float64] = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)
    return means


def _plain(values: float | NDArray[np.float64]) -> Any:
    return np.round(values, 6).tolist() if np.isfinite(values).all() else None
