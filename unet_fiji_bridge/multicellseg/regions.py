"""Connected groups of background patches, and what the region SVM knows of each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unet_fiji_bridge.multicellseg.features import GREY_BINS

_LOG_ODDS_EDGES = (1, 2, 3, 4)
REGION_FEATURE_COUNT = 1 + GREY_BINS + len(_LOG_ODDS_EDGES) + 1


class Regions(NamedTuple):
    labels: NDArray[np.int32]
    """(rows, columns). Region n has the value n, and the cells 0."""
    patch_sizes_px: NDArray[np.intp]

    @classmethod
    def of(cls, background: NDArray[np.bool_], patch_sizes_px: NDArray[np.intp]) -> "Regions":
        return cls(ndimage.label(background)[0], patch_sizes_px)

    def totals(self, shares: NDArray[np.floating] | NDArray[np.bool_] | float) -> NDArray[np.float64]:
        """For each region, the pixels that these shares of its patches add up to."""
        return np.bincount(self.labels.ravel(), (self.patch_sizes_px * shares).ravel())[1:].astype(float)

    def features(
        self, grey_histograms: NDArray[np.float32], log_odds: NDArray[np.float32]
    ) -> NDArray[np.float64]:
        """(regions, features): the size, the histogram of grey levels and that of confidences."""
        sizes_px, levels = self.totals(1), np.digitize(log_odds, _LOG_ODDS_EDGES)
        shares = [
            *np.moveaxis(grey_histograms, 2, 0),
            *(levels == n for n in range(len(_LOG_ODDS_EDGES) + 1)),
        ]
        return np.column_stack([np.log10(sizes_px), *(self.totals(share) / sizes_px for share in shares)])
