"""Scores pooled over images. A score with nothing to judge is NaN."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.evaluation.comparison import DEFAULT_MATCH_DISTANCE_PX, Comparison, Matches, Side

IOU_THRESHOLDS = (0.5, 0.6, 0.7, 0.8, 0.9)


class Counts(NamedTuple):
    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0

    @property
    def ap(self) -> float:
        """TP / (TP + FP + FN), as in the 2018 Data Science Bowl. Of pixels, this is their IoU."""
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

    def as_dict(self, ap_name: str = "ap") -> dict[str, Any]:
        rates = {ap_name: self.ap, "precision": self.precision, "recall": self.recall, "f1": self.f1}
        return {**self._asdict(), **rates}


@dataclass(frozen=True)
class Scores:
    segmentation: Mapping[float, Counts]
    """For each of `IOU_THRESHOLDS`."""
    detection: Counts
    """Points and objects' centroids, matched by distance."""
    pixels: Counts
    object_iou: float
    """The mean over true objects of the IoU with the found object matched to it, 0 if there is none."""
    seg: float
    """The Cell Tracking Challenge's: the same, with the object that covers more than half of the true one."""

    @property
    def pixel_iou(self) -> float:
        return self.pixels.ap

    @property
    def mean_ap(self) -> float:
        return float(np.mean([counts.ap for counts in self.segmentation.values()]))

    def as_dict(self) -> dict[str, Any]:
        return {
            "segmentation": {str(iou): counts.as_dict() for iou, counts in self.segmentation.items()},
            "detection": self.detection.as_dict(),
            "pixels": self.pixels.as_dict("iou"),
            **{name: getattr(self, name) for name in ("pixel_iou", "object_iou", "seg", "mean_ap")},
        }


def score(
    comparisons: Sequence[Comparison],
    class_index: int | None = None,
    match_distance_px: float = DEFAULT_MATCH_DISTANCE_PX,
) -> Scores:
    """Of one class, or of all together. Objects match within their class only."""
    objects, object_iou, seg = np.sum([_iou_sums(each, class_index) for each in comparisons], axis=0)
    return Scores(
        segmentation={iou: count_by_overlap(comparisons, class_index, iou) for iou in IOU_THRESHOLDS},
        detection=_pooled(
            _count(each, each.matches_by_distance(match_distance_px), class_index, points_too=True)
            for each in comparisons
        ),
        pixels=_pooled(_count_pixels(each, class_index) for each in comparisons),
        object_iou=_ratio(object_iou, objects),
        seg=_ratio(seg, objects),
    )


def count_by_overlap(comparisons: Sequence[Comparison], class_index: int | None, min_iou: float) -> Counts:
    return _pooled(_count(each, each.matches_by_overlap(min_iou), class_index) for each in comparisons)


def unmatched(side: Side, matched: NDArray[np.intp]) -> NDArray[np.bool_]:
    """The false negatives of the true side, or the false positives of the found one."""
    wrong = side.counts_if_unmatched.copy()
    wrong[matched] = False
    return wrong


def _selected(side: Side, class_index: int | None, points_too: bool = False) -> NDArray[np.bool_]:
    of_class = side.classes > 0 if class_index is None else side.classes == class_index
    return np.asarray(of_class & (points_too | (side.sizes > 0)))


def _count(
    comparison: Comparison, matches: Matches, class_index: int | None, points_too: bool = False
) -> Counts:
    true, found = (_selected(side, class_index, points_too) for side in (comparison.true, comparison.found))
    return Counts(
        int(true[matches.true].sum()),
        int(found[unmatched(comparison.found, matches.found)].sum()),
        int(true[unmatched(comparison.true, matches.true)].sum()),
    )


def _count_pixels(comparison: Comparison, class_index: int | None) -> Counts:
    true, found = (int(s.sizes[_selected(s, class_index)].sum()) for s in (comparison.true, comparison.found))
    shared = int(
        comparison.shared[_selected(comparison.true, class_index)[comparison.overlapping.true]].sum()
    )
    return Counts(shared, found - shared, true - shared)


def _iou_sums(comparison: Comparison, class_index: int | None) -> tuple[float, float, float]:
    """The number of true objects, and the sums of their IoUs for `object_iou` and for `seg`."""
    true, (true_of_pair, found_of_pair) = comparison.true, comparison.overlapping
    judged = _selected(true, class_index) & true.counts_if_unmatched
    matches = comparison.matches_by_overlap(IOU_THRESHOLDS[0])
    partner = np.full(len(true.ids), -1)
    partner[matches.true] = matches.found
    ious = comparison.ious * judged[true_of_pair]
    covering = 2 * comparison.shared > true.sizes[true_of_pair]
    return int(judged.sum()), ious[partner[true_of_pair] == found_of_pair].sum(), ious[covering].sum()


def _pooled(counts: Iterable[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


def _ratio(part: float, total: float) -> float:
    return float(part / total) if total else math.nan
