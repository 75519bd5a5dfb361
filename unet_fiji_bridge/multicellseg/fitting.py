"""Fitting the seven SVMs to training patches."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from unet_fiji_bridge.annotations.wounds import Drawn
from unet_fiji_bridge.multicellseg.cascade import (
    COMBINED,
    REGION,
    Cascade,
    Hyperplane,
    Settings,
    set_confidences,
)
from unet_fiji_bridge.multicellseg.features import FEATURE_COUNTS
from unet_fiji_bridge.multicellseg.regions import Regions
from unet_fiji_bridge.multicellseg.samples import Sample

_MOST_PATCHES = 30_000
_PATCH_PENALTY, _REGION_PENALTY = 10_000, 100
"""The SVM's C, times the number of examples: more of them must not mean less regularisation."""


def fit_cascade(
    samples: Sequence[Sample], shares: Sequence[float], patch_size_px: int, drawn: Drawn
) -> Cascade:
    """`shares` says how much each sample counts. Together they must have patches of both kinds."""
    is_background = np.concatenate([(s.background > s.cells)[s.known] for s in samples])
    counts = np.array([np.count_nonzero(sample.known) for sample in samples])
    weights = np.repeat(shares / counts.clip(1), counts)
    chosen, weights = _thinned(is_background, weights)
    is_background = is_background[chosen]
    sets = {name: np.concatenate([s.sets[name][s.known] for s in samples])[chosen] for name in FEATURE_COUNTS}

    svms = {name: _fit_svm(sets[name], is_background, weights, _PATCH_PENALTY) for name in FEATURE_COUNTS}
    confidences = set_confidences(svms, sets)
    svms[COMBINED] = _fit_svm(confidences, is_background, weights, _PATCH_PENALTY)
    slope = _log_odds_per_unit(svms[COMBINED].distance(confidences), is_background, weights)
    cascade = Cascade(svms, Settings(patch_size_px=patch_size_px, log_odds_per_unit=slope), drawn)
    return replace(cascade, svms={**svms, REGION: _fit_region_svm(cascade, samples)})


def _thinned(
    is_background: NDArray[np.bool_], weights: NDArray[np.float64]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Which patches to fit, and weights that keep each kind's total. A rare kind is not thinned away."""
    rng, chosen, scaled = np.random.default_rng(0), [], []
    for kind in (is_background, ~is_background):
        chosen.append(rng.permutation(np.flatnonzero(kind))[: _MOST_PATCHES // 2])
        scaled.append(weights[chosen[-1]] * weights[kind].sum() / weights[chosen[-1]].sum())
    return np.concatenate(chosen), np.concatenate(scaled)


def _fit_svm(
    features: NDArray[Any], is_background: NDArray[np.bool_], weights: NDArray[np.float64], penalty: float
) -> Hyperplane:
    # liblinear penalises the intercept too, which does no harm once the features are centred.
    centre = features.mean(axis=0, dtype=float)
    svm = LinearSVC(C=penalty, dual=False).fit(features - centre, is_background, weights / weights.sum())
    normal, length = svm.coef_[0], np.linalg.norm(svm.coef_[0])
    if length < 1e-6:
        return Hyperplane(np.zeros(len(normal), np.float32), float(np.sign(svm.intercept_[0])))
    return Hyperplane(
        (normal / length).astype(np.float32), float((svm.intercept_[0] - normal @ centre) / length)
    )


def _log_odds_per_unit(
    confidences: NDArray[np.float32], is_background: NDArray[np.bool_], weights: NDArray[np.float64]
) -> float:
    """Platt's scaling, without an offset: the SVM's decisions stay as they are."""
    spread = float(np.sqrt(np.mean(confidences**2))) or 1
    logistic = LogisticRegression(fit_intercept=False)
    logistic.fit(confidences[:, np.newaxis] / spread, is_background, weights / weights.mean())
    return max(float(logistic.coef_[0, 0]), 1e-3) / spread


def _fit_region_svm(cascade: Cascade, samples: Sequence[Sample]) -> Hyperplane:
    rows, surpluses = [], []
    for sample in samples:
        log_odds = cascade.patch_log_odds(sample.sets)
        regions = Regions.of(log_odds > 0, sample.sizes_px)
        rows.append(regions.features(sample.sets["grey"], log_odds))
        surpluses.append(regions.totals(sample.background - sample.cells))
    features, surplus_px = np.concatenate(rows), np.concatenate(surpluses)
    if not (surplus_px > 0).any() or not (surplus_px < 0).any():
        # One kind of region gives nothing to tell it from, so the patches keep the last word.
        return Hyperplane(np.zeros(features.shape[1], np.float32), 1)
    # Between counting regions, where specks would decide, and pixels, where a few wounds would.
    return _fit_svm(features, surplus_px > 0, np.sqrt(abs(surplus_px)), _REGION_PENALTY)
