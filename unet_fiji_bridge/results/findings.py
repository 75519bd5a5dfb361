"""A result without its image, as plain arrays that can be stored or sent."""

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.shelves import Arrays
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labelling import Labelling
from unet_fiji_bridge.values.labels import Points
from unet_fiji_bridge.values.model import Model


def findings_of(result: Result | Detections) -> Arrays:
    if isinstance(result, Result):
        return result.labelling.arrays()
    points = result.points
    return {
        "frames": points.frames,
        "positions_px": points.positions_px,
        "classes": points.classes,
        "confidences": result.confidences,
    }


def result_from(
    findings: Arrays, image: Image, model: Model, probabilities: NDArray[np.float32] | None = None
) -> Result | Detections:
    if "positions_px" in findings:
        points = Points(findings["frames"], findings["positions_px"], findings["classes"])
        return Detections(image, points, findings["confidences"], model.class_names, model.dims)
    return Result(
        image, Labelling.from_arrays(findings, image.grid), model.class_names, model.dims, probabilities
    )
