"""An evaluation as users get it: overall, by class and by image, as text and as JSON."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

from unet_fiji_bridge.evaluation.comparison import Comparison
from unet_fiji_bridge.evaluation.scores import Counts, Scores, score
from unet_fiji_bridge.reporting import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Judged = Literal["objects", "points", "regions"]
"""Points have no overlap to score. The regions of a wound assay are no objects, so only pixels count."""

_ONLY_KEYS = {"points": ("detection",), "regions": ("pixels", "pixel_iou")}


class Diagnosis(Protocol):
    """A method's own account of how its stages do. As a string, it is the text for the terminal."""

    def as_dict(self) -> Mapping[str, Any]: ...

    def figure(self) -> "Figure": ...


@dataclass(frozen=True, eq=False)
class Evaluation:
    comparisons: Sequence[Comparison]
    class_names: tuple[str, ...]
    judged: Judged
    match_distance_px: float
    finder: str
    """The name of the model, or of the second set of annotations."""
    left_out: Sequence[str] = ()
    """The images of either set that have no partner in the other."""
    diagnosis: Diagnosis | None = None

    @cached_property
    def overall(self) -> Scores:
        return score(self.comparisons, None, self.match_distance_px)

    @cached_property
    def by_class(self) -> dict[str, Scores]:
        if len(self.class_names) == 1:
            return {self.class_names[0]: self.overall}
        names = enumerate(self.class_names, 1)
        return {name: score(self.comparisons, index, self.match_distance_px) for index, name in names}

    @cached_property
    def by_image(self) -> list[tuple[str, Scores]]:
        return [(each.name, score([each], None, self.match_distance_px)) for each in self.comparisons]

    def counts_by_match(self, scores: Scores) -> dict[str, Counts]:
        """The ways of matching that suit what is judged, the main one first."""
        if self.judged == "regions":
            return {"pixel by pixel": scores.pixels}
        by_overlap = {f"IoU {iou}": counts for iou, counts in scores.segmentation.items()}
        by_distance = {f"within {self.match_distance_px:g} px": scores.detection}
        return by_distance if self.judged == "points" else by_overlap | by_distance

    def count_columns(self, counts: Counts) -> dict[str, float]:
        return {
            "IoU" if self.judged == "regions" else "AP": counts.ap,
            **{"Precision": counts.precision, "Recall": counts.recall, "F1": counts.f1},
            **dict(zip(("TP", "FP", "FN"), counts, strict=True)),
        }

    def overlap_columns(self, scores: Scores) -> dict[str, float]:
        if self.judged != "objects":
            return {}
        by_pixel = {"Pixel IoU": scores.pixel_iou, "Pixel F1": scores.pixels.f1}
        return {**by_pixel, "Object IoU": scores.object_iou, "SEG": scores.seg}

    def as_dict(self) -> dict[str, Any]:
        def suitable(scores: Scores) -> dict[str, Any]:
            every = scores.as_dict()
            return {key: every[key] for key in _ONLY_KEYS.get(self.judged, every)}

        return {
            "compared_with": self.finder,
            "judged": self.judged,
            "match_distance_px": self.match_distance_px,
            **suitable(self.overall),
            "classes": {name: suitable(scores) for name, scores in self.by_class.items()},
            "images": [{"name": name, **suitable(scores)} for name, scores in self.by_image],
            "left_out": list(self.left_out),
            **({"diagnosis": self.diagnosis.as_dict()} if self.diagnosis else {}),
        }

    def as_json(self) -> str:
        return json.dumps(_as_json_allows(self.as_dict()), indent=2)

    def __repr__(self) -> str:
        parts = [(counted(len(self.comparisons), "image"), self.overall)]
        if len(self.class_names) > 1:
            parts += [(f"{name}:", scores) for name, scores in self.by_class.items()]
        lines = [line for title, scores in parts for line in (title, *self._table(scores))]
        return "\n".join(lines + [str(self.diagnosis)] * bool(self.diagnosis))

    def _table(self, scores: Scores) -> list[str]:
        rows = {"Match": list(self.count_columns(Counts()))}
        for title, counts in self.counts_by_match(scores).items():
            rows[title] = [shown(value) for value in self.count_columns(counts).values()]
        lines = [f"  {title:<14}" + "".join(f" {cell:>9}" for cell in row) for title, row in rows.items()]
        if overlaps := self.overlap_columns(scores):
            lines.append("  " + ", ".join(f"{name} {shown(value)}" for name, value in overlaps.items()))
        return lines


def shown(value: float) -> str:
    """A count in full, a rate to three places, and a dash where there was nothing to judge."""
    return str(value) if isinstance(value, int) else "-" if math.isnan(value) else f"{value:.3f}"


def _as_json_allows(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _as_json_allows(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json_allows(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
