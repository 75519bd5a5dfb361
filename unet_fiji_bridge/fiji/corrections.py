"""Telling the user's work from results that nobody has touched, in an overlay or the ROI Manager."""

from collections.abc import Sequence
from dataclasses import replace

from unet_fiji_bridge.annotations import marks
from unet_fiji_bridge.imagej.tiff_reading import TiffRois
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Roi

_COUNT = "unet-fiji-count"
"""On each ROI of a result: how many there were. Unlike the image's count, it goes where the ROIs go."""


def with_their_count(rois: Sequence[Roi]) -> list[Roi]:
    """A result's ROIs, marked so that it shows when some are deleted."""
    return [replace(roi, properties={**roi.properties, _COUNT: str(len(rois))}) for roi in rois]


def is_untouched(held: TiffRois, image: Image | None = None) -> bool:
    """Whether the overlay is empty, or one whole result with no ROI added, changed or deleted."""
    rois = held.overlay
    in_file = held.properties.get(marks.RESULT, str(len(rois)))
    counts = {roi.properties.get(_COUNT, in_file) for roi in rois}
    return counts <= {str(len(rois))} and marks.are_unchanged_results(rois, image)


def result_marks(held: TiffRois) -> set[str]:
    """They stay on ROIs that are corrected, and so tell which result those came from."""
    return {roi.properties[marks.RESULT] for roi in held.overlay if marks.RESULT in roi.properties}
