"""The seven linear SVMs, as arrays. Background is their positive class."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from unet_fiji_bridge.annotations.wounds import Drawn, drawn_in
from unet_fiji_bridge.model_file import damaged_model, parsed_settings
from unet_fiji_bridge.multicellseg.features import FEATURE_COUNTS, Features
from unet_fiji_bridge.multicellseg.regions import REGION_FEATURE_COUNT, Regions
from unet_fiji_bridge.values.model import Model

COMBINED, REGION = "combined", "region"
SMALLEST_PATCH_PX = 4

_INPUT_COUNTS = {**FEATURE_COUNTS, COMBINED: len(FEATURE_COUNTS), REGION: REGION_FEATURE_COUNT}


class Settings(BaseModel, frozen=True):
    patch_size_px: int = Field(ge=SMALLEST_PATCH_PX, le=2**16)
    log_odds_per_unit: float = Field(gt=0, allow_inf_nan=False)
    """Turns the combined confidence into the log odds of background."""
    noise_is_background: bool = False
    """Whether areas of pure noise overrule the SVMs. Training sets it unless its cells look like noise."""


class Hyperplane(NamedTuple):
    normal: NDArray[np.float32]
    """Of length 1, or all 0 if the SVM always gives the same answer."""
    offset: float

    def distance(self, features: NDArray[Any]) -> NDArray[np.float32]:
        """Signed and Euclidean, for features along the last axis."""
        distances: NDArray[np.float32] = features @ self.normal + self.offset
        return distances


def set_confidences(svms: Mapping[str, Hyperplane], sets: Mapping[str, NDArray[Any]]) -> NDArray[np.float32]:
    """(..., 5): what the combining SVM is given."""
    return np.stack([svms[name].distance(sets[name]) for name in FEATURE_COUNTS], axis=-1)


@dataclass(frozen=True)
class Cascade:
    svms: Mapping[str, Hyperplane]
    settings: Settings
    drawn: Drawn

    @classmethod
    def of(cls, model: Model) -> "Cascade":
        settings = parsed_settings(model, Settings)
        drawn = drawn_in(model.class_names)
        if not drawn or model.dims != 2 or model.finds != "objects":
            raise damaged_model(model.name, "it outlines neither a wound nor cells")
        svms = {}
        for name, count in _INPUT_COUNTS.items():
            if np.shape(stored := model.arrays.get(name, np.zeros(0))) != (count + 1,):
                raise damaged_model(model.name, f"its {name} SVM is missing or has the wrong size")
            svms[name] = Hyperplane(stored[:-1].astype(np.float32), float(stored[-1]))
        return cls(svms, settings, drawn)

    @property
    def arrays(self) -> dict[str, NDArray[np.float32]]:
        """Each SVM's normal, followed by its offset."""
        return {name: np.append(*svm).astype(np.float32) for name, svm in self.svms.items()}

    def patch_log_odds(self, sets: Mapping[str, NDArray[np.float32]]) -> NDArray[np.float32]:
        return (
            self.svms[COMBINED].distance(set_confidences(self.svms, sets)) * self.settings.log_odds_per_unit
        )

    def log_odds(self, features: Features) -> NDArray[np.float32]:
        """(rows, columns), after the false background regions have gone back to the cells."""
        log_odds = self.patch_log_odds(features.sets)
        regions = Regions.of(log_odds > 0, features.grid.sizes_px)
        false = self.svms[REGION].distance(regions.features(features.sets["grey"], log_odds)) < 0
        return np.where(np.append(False, false)[regions.labels], -1 - log_odds, log_odds)
