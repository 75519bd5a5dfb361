"""The scores that a training shows, and picks its weights and thresholds by."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from unet_fiji_bridge.evaluation.report import Evaluation


class Validation(NamedTuple):
    curves: Mapping[str, float]
    """What to show and plot."""
    score: float
    """From 0 to 1. It decides which weights are the best."""
    noise: float
    """How much `score` varies by chance."""
    evaluation: Evaluation | None = None
    """All the scores, by class too."""


def validation_of(evaluation: Evaluation, loss: float) -> Validation:
    scores = evaluation.overall
    if evaluation.judged == "points":
        counts = scores.detection
        curves, overall = {"precision": counts.precision, "recall": counts.recall, "F1": counts.f1}, counts.f1
    else:
        counts = scores.segmentation[0.5]
        curves = {"AP 0.5": counts.ap, "SEG": scores.seg, "pixel IoU": scores.pixel_iou}
        # The mean over IoU thresholds jumps less from one validation to the next than any one of them.
        overall = scores.mean_ap
    return Validation(
        {"validation loss": loss, **curves}, np.nan_to_num(overall), chance(sum(counts)), evaluation
    )


def chance(objects: int) -> float:
    """About how much a score over so many objects differs between two equally good settings."""
    return 0.3 / math.sqrt(max(objects, 1))
