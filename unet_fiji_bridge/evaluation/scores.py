"""Scores pooled over images. A score with nothing to judge is NaN."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.evaluation.comparison import DEFAULT_MATCH_DISTANCE_PX, Comparison, Matches, Side

IOU_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)


class Counts(NamedTuple):
    true_positives: int
    false_positives: int
    false_negatives: int

    @property
    def ap(self) -> float:
        """TP / (TP + FP + FN), as in the 2018 Data Science Bowl."""
        return _ratio(self.true_positives, sum(self))

    @property
    def precision(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_positives)

    @property
    def recall(self) -> float:
        return _ratio(self.true_positives, self.true_positives + self.false_negatives)

    @property
    def f1(self) -> float:
        return _ratio(2 * self.true_positives, self.true_positives + sum(self))

    def as_dict(self) -> dict[str, Any]:
        rates = {"ap": self.ap, "precision": self.precision, "recall": self.recall, "f1": self.f1}
        return {**self._asdict(), **rates}


@dataclass(frozen=True)
class Scores:
    segmentation: Mapping[float, Counts]
    """For each of `IOU_THRESHOLDS`."""
    detection: Counts
    """Points and objects' centroids, matched by distance."""
    pixel_iou: float
    object_iou: float
    """The mean over true objects of the IoU with the found object matched to it, 0 if there is none."""
    seg: float
    """The Cell Tracking Challenge's: the same, with the object that covers more than half of the true one."""

    def as_dict(self) -> dict[str, Any]:
        return {
            "segmentation": {str(iou): counts.as_dict() for iou, counts in self.segmentation.items()},
            "detection": self.detection.as_dict(),
            "pixel_iou": self.pixel_iou,
            "object_iou": self.object_iou,
            "seg": self.seg,
        }


def score(
    comparisons: Sequence[Comparison],
    class_index: int | None = None,
    match_distance_px: float = DEFAULT_MATCH_DISTANCE_PX,
) -> Scores:
    """Of one class, or of all together. Objects match within their class only."""

    def of_class(side: Side) -> NDArray[np.bool_]:
        return side.classes > 0 if class_index is None else side.classes == class_index

    def objects_of_class(side: Side) -> NDArray[np.bool_]:
        return of_class(side) & (side.sizes > 0)

    objects, shared, union, object_iou, seg = np.sum(
        [_overlap_sums(c, objects_of_class) for c in comparisons], 0
    )
    return Scores(
        segmentation={
            iou: pooled([count(c, c.matches_by_overlap(iou), objects_of_class) for c in comparisons])
            for iou in IOU_THRESHOLDS
        },
        detection=pooled([count(c, c.matches_by_distance(match_distance_px), of_class) for c in comparisons]),
        pixel_iou=_ratio(shared, union),
        object_iou=_ratio(object_iou, objects),
        seg=_ratio(seg, objects),
    )


def count(comparison: Comparison, matches: Matches, selects: Callable[[Side], NDArray[np.bool_]]) -> Counts:
    def unmatched(side: Side, matched: NDArray[np.intp]) -> int:
        wrong = selects(side) & side.counts_if_unmatched
        return int(wrong.sum() - wrong[matched].sum())

    hits = int(selects(comparison.true)[matches.true].sum())
    return Counts(hits, unmatched(comparison.found, matches.found), unmatched(comparison.true, matches.true))


def pooled(counts: Sequence[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


def _overlap_sums(comparison: Comparison, selects: Callable[[Side], NDArray[np.bool_]]) -> list[float]:
    true, found, (true_of_pair, found_of_pair) = comparison.true, comparison.found, comparison.overlapping
    judged = selects(true) & true.counts_if_unmatched
    shared = comparison.shared[selects(true)[true_of_pair]].sum()
    union = true.sizes[selects(true)].sum() + found.sizes[selects(found)].sum() - shared

    partner = np.full(len(true.ids), -1)
    matches = comparison.matches_by_overlap(IOU_THRESHOLDS[0])
    partner[matches.true] = matches.found
    ious = comparison.ious * judged[true_of_pair]
    matched_iou = ious[partner[true_of_pair] == found_of_pair].sum()
    return [
        judged.sum(),
        shared,
        union,
        matched_iou,
        ious[2 * comparison.shared > true.sizes[true_of_pair]].sum(),
    ]


def _ratio(part: float, total: float) -> float:
    return float(part / total) if total else math.nan
