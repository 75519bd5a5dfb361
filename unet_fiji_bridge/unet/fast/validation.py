"""Judging a network on whole images, and choosing its thresholds there."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from unet_fiji_bridge.evaluation.comparison import Comparison, Matches, compare
from unet_fiji_bridge.evaluation.report import Evaluation
from unet_fiji_bridge.evaluation.validation import Validation, chance, validation_of
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.unet.fast.inference import padded_to
from unet_fiji_bridge.unet.fast.network import Outputs
from unet_fiji_bridge.unet.fast.peaks import MIN_CONFIDENCE
from unet_fiji_bridge.unet.fast.prediction import Decoded, Predictor
from unet_fiji_bridge.unet.fast.settings import Thresholds
from unet_fiji_bridge.unet.fields import Field
from unet_fiji_bridge.unet.patches import Source
from unet_fiji_bridge.unet.tiling import Tile
from unet_fiji_bridge.values.labels import Example

_AFFINITIES = (0.3, 0.4, 0.5)
_OBJECT_CONFIDENCES = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85)
_POINT_CONFIDENCES = tuple(np.arange(MIN_CONFIDENCE, 0.7, 0.05).round(2).tolist())
_IOUS = (0.5, 0.7)


class _Candidates(NamedTuple):
    """Everything found before the thresholds on size and confidence."""

    confidences: NDArray[np.float64]
    sizes_px: NDArray[np.float64]
    counts_if_unmatched: NDArray[np.bool_]
    matched: NDArray[np.bool_]
    """(candidates, rules of matching)"""


class Validator:
    def __init__(
        self,
        examples: Sequence[tuple[Example, Sequence[tuple[Field, Source]]]],
        loss: Callable[[Outputs, Tensor, Tensor], Tensor],
        match_distance_px: float,
    ) -> None:
        self._examples, self._loss, self._match_distance_px = examples, loss, match_distance_px
        self._decoded: list[list[tuple[Field, Decoded]]] = []

    def validate(self, predictor: Predictor) -> Validation:
        losses: list[tuple[float, int]] = []

        def tiles(example: Example, field: Field, source: Source) -> Iterator[tuple[Tile, Outputs]]:
            pixels = example.image.pixels[field.frame, :, field.z]
            for tile, outputs in predictor.inference.tiles(pixels, predictor.model_shape(example.image)):
                losses.append(self._tile_loss(tile, outputs, source, example.image.channels))
                yield tile, outputs

        self._decoded = [
            [
                (field, predictor.decode(example.image, tiles(example, field, source)))
                for field, source in fields
            ]
            for example, fields in self._examples
        ]
        values, weights = zip(*losses, strict=True)
        comparisons = [comparison for comparison, _ in self._compared(predictor)]
        model = predictor.model
        evaluation = Evaluation(
            comparisons, model.class_names, model.finds, self._match_distance_px, model.name
        )
        return validation_of(evaluation, float(np.average(values, weights=weights)))

    def tuned_thresholds(self, predictor: Predictor, sizes_px: Sequence[float]) -> Thresholds:
        """For the network that was validated last. The defaults stay unless others do clearly better.

        What gains a little on a few validation images can lose much on images with smaller objects.
        """
        default = predictor.settings.thresholds
        for_points = predictor.model.finds == "points"
        gains = {}
        for affinity in (default.affinity,) if for_points else _AFFINITIES:
            lenient = predictor.settings.model_copy(
                update={"thresholds": Thresholds(affinity=affinity, confidence=0)}
            )
            found, true_count = self._candidates(replace(predictor, settings=lenient))
            confidences = _POINT_CONFIDENCES if for_points else _OBJECT_CONFIDENCES
            for confidence, size_px in itertools.product(confidences, sizes_px):
                trial = Thresholds(affinity=affinity, confidence=confidence, size_px=size_px)
                kept = (found.confidences >= confidence) & (found.sizes_px >= trial.size_px)
                hits = found.matched[kept].sum(axis=0)
                false = (~found.matched[kept & found.counts_if_unmatched]).sum(axis=0)
                changes = sum(getattr(trial, name) != value for name, value in default)
                gains[trial] = np.mean(hits / np.maximum(true_count + false, 1)) - changes * chance(
                    true_count
                )
        return max(gains, key=lambda trial: (gains[trial], -abs(trial.confidence - default.confidence)))

    def _candidates(self, predictor: Predictor) -> tuple[_Candidates, int]:
        parts, true_count = [], 0
        for comparison, (confidences, sizes_px) in self._compared(predictor):
            found = comparison.found
            matched = np.transpose(
                [np.isin(np.arange(len(found.ids)), m.found) for m in self._matches(comparison, predictor)]
            )
            parts.append((confidences[found.ids], sizes_px[found.ids], found.counts_if_unmatched, matched))
            true_count += len(comparison.true.ids)
        return _Candidates(*map(np.concatenate, zip(*parts, strict=True))), true_count

    def _matches(self, comparison: Comparison, predictor: Predictor) -> list[Matches]:
        if predictor.model.finds == "points":
            return [comparison.matches_by_distance(self._match_distance_px)]
        return [comparison.matches_by_overlap(iou) for iou in _IOUS]

    def _compared(self, predictor: Predictor) -> Iterator[tuple[Comparison, NDArray[np.float64]]]:
        """Each comparison with the confidences and model sizes of what was found, indexed by id."""
        for (example, _), fields in zip(self._examples, self._decoded, strict=True):
            result = predictor.result(example.image, fields)
            if isinstance(result, Detections):
                measures = np.array([result.confidences, np.zeros(len(result.points))])
            else:
                ratio = predictor.model_pixels_per_pixel(example.image)
                rows = [(found.confidence, np.count_nonzero(found.mask) * ratio) for found in result.objects]
                measures = np.transpose([(0.0, 0.0), *rows])
            yield compare(example.image, example.labels, result.to_labels()), measures

    def _tile_loss(self, tile: Tile, outputs: Outputs, source: Source, channels: int) -> tuple[float, int]:
        """With the tile's size. Around its kept part, the truth is left unknown."""
        maps, ids = (
            padded_to(each[None, :, *tile.kept], tile.kept, tile.window)
            for each in (source.smooth[channels:], source.discrete)
        )
        return float(self._loss(outputs, maps, ids)), math.prod(part.stop - part.start for part in tile.kept)
