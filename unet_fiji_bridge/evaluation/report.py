"""An evaluation as users get it: overall, by class and by image."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from unet_fiji_bridge.evaluation.comparison import Comparison
from unet_fiji_bridge.evaluation.scores import Counts, Scores, score
from unet_fiji_bridge.values.model import Finds


@dataclass(frozen=True, eq=False)
class Evaluation:
    comparisons: Sequence[Comparison]
    class_names: tuple[str, ...]
    finds: Finds
    match_distance_px: float

    @cached_property
    def overall(self) -> Scores:
        return score(self.comparisons, None, self.match_distance_px)

    @cached_property
    def by_class(self) -> dict[str, Scores]:
        names = enumerate(self.class_names, 1)
        return {name: score(self.comparisons, index, self.match_distance_px) for index, name in names}

    @cached_property
    def by_image(self) -> list[tuple[str, Scores]]:
        return [(each.name, score([each], None, self.match_distance_px)) for each in self.comparisons]

    def as_json(self) -> str:
        content = {
            "match_distance_px": self.match_distance_px,
            **self.overall.as_dict(),
            "classes": {name: scores.as_dict() for name, scores in self.by_class.items()},
            "images": [{"name": name, **scores.as_dict()} for name, scores in self.by_image],
        }
        return json.dumps(_nan_as_null(content), indent=2)

    def __repr__(self) -> str:
        parts = [(f"{len(self.comparisons)} image{'s' * (len(self.comparisons) != 1)}", self.overall)]
        if len(self.class_names) > 1:
            parts += [(f"Class {name}", scores) for name, scores in self.by_class.items()]
        return "\n".join(line for title, scores in parts for line in (title, *self._table(scores)))

    def _table(self, scores: Scores) -> list[str]:
        heads = "".join(f"{head:>10}" for head in ("AP", "Precision", "Recall", "F1", "TP", "FP", "FN"))
        by_distance = _row(f"within {self.match_distance_px:g} px", scores.detection)
        if self.finds == "points":
            return [f"  {'Match':<14}{heads}", by_distance]
        return [
            f"  {'Match':<14}{heads}",
            *(_row(f"IoU {iou}", counts) for iou, counts in scores.segmentation.items()),
            by_distance,
            f"  Pixel IoU {scores.pixel_iou:.3f}, object IoU {scores.object_iou:.3f}, SEG {scores.seg:.3f}",
        ]


def _row(title: str, counts: Counts) -> str:
    rates = (counts.ap, counts.precision, counts.recall, counts.f1)
    return f"  {title:<14}" + "".join(f"{rate:10.3f}" for rate in rates) + "".join(f"{n:10}" for n in counts)


def _nan_as_null(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _nan_as_null(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_nan_as_null(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value
