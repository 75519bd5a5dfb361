"""From classic models and an image to a result."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import reporter, say
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.unet.classic.decoding import Candidate, Components, FoundPoint, fill_probabilities
from unet_fiji_bridge.unet.classic.description import Description, description_of, network_of
from unet_fiji_bridge.unet.classic.inference import Inference, frozen
from unet_fiji_bridge.unet.classic.preprocessing import network_inputs
from unet_fiji_bridge.unet.classic.rescaling import Rescaling, plan_rescaling
from unet_fiji_bridge.unet.classic.settings import Preprocessing
from unet_fiji_bridge.unet.devices import choose_device
from unet_fiji_bridge.unet.fields import Field, fields_of
from unet_fiji_bridge.unet.symmetries import SYMMETRIES
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.jobs import Combining, PredictionSettings
from unet_fiji_bridge.values.labels import Points
from unet_fiji_bridge.values.model import Model
from unet_fiji_bridge.values.objects import FoundObject

_SAME_PIXEL_SIZE = 0.05


@dataclass(frozen=True)
class Predictor:
    model: Model
    description: Description
    inferences: Sequence[Inference]
    asked: PredictionSettings

    @property
    def device_name(self) -> str:
        return str(self.inferences[0].device)

    def __call__(self, image: Image) -> Result | Detections:
        model, preprocessing = self.model, self.description.preprocessing
        rescaling, fields = plan_rescaling(image, preprocessing), fields_of(image.grid, model.dims)
        if max(abs(math.log(factor)) for factor in rescaling.factors) > 0.1:
            say(f"{image.name}: rescaled by {rescaling.factors[-1]:.3g} in x to the pixel size of the model.")
        probabilities = None
        if self.asked.probabilities:
            probabilities = np.zeros((image.grid[0], len(model.class_names), *image.grid[1:]), np.float32)

        plans = [(inference, inference.passes(rescaling.shape)) for inference in self.inferences]
        tile_count = len(fields) * sum(len(tiles) for _, passes in plans for _, tiles in passes)
        candidates, done = [], itertools.count(1)
        with reporter().task(image.name) as progress:
            for field, pixels in zip(fields, network_inputs(image, rescaling, preprocessing), strict=True):
                each = [i.scores(pixels, p, lambda: progress(next(done) / tile_count)) for i, p in plans]
                scores = _combined(each, self.asked.combine)
                candidates += decode(model, scores, field, rescaling)
                if probabilities is not None:
                    fill_probabilities(probabilities[field.frame, :, field.z], scores, rescaling)

        min_size = self.asked.min_size
        if min_size is None:
            min_size = self.description.min_size_px / math.prod(rescaling.factors)
        result = result_of(model, image, candidates, min_size)
        return replace(result, probabilities=probabilities) if isinstance(result, Result) else result


def predictor(models: Sequence[Model], asked: PredictionSettings) -> Predictor:
    """Several models act as one, with the smallest object size of the first."""
    first, descriptions = models[0], [description_of(model) for model in models]
    for other, description in zip(models, descriptions, strict=True):
        if not _alike(descriptions[0].preprocessing, description.preprocessing):
            raise InputError(
                f"{first.name} and {other.name} differ in pixel size or normalisation, and cannot be "
                "combined. Combine models that were trained on the same kind of images."
            )
    device = choose_device(asked.device, asked.precision, first.dims)
    inferences = [
        Inference(frozen(network_of(model), device), device, description.padding, SYMMETRIES[asked.average])
        for model, description in zip(models, descriptions, strict=True)
    ]
    return Predictor(first, descriptions[0], inferences, asked)


def decode(model: Model, scores: NDArray[np.float32], field: Field, rescaling: Rescaling) -> list[Candidate]:
    components = Components.of(scores)
    return (components.points if model.finds == "points" else components.objects)(field, rescaling)


def result_of(
    model: Model, image: Image, candidates: Sequence[Candidate], min_size: float
) -> Result | Detections:
    kept = [found for found, size_px in candidates if size_px >= min_size]
    if model.finds == "objects":
        return Result(image, [f for f in kept if isinstance(f, FoundObject)], model.class_names, model.dims)
    found = [each for each in kept if isinstance(each, FoundPoint)]
    points = Points(
        np.array([each.frame for each in found], np.int32),
        np.reshape([each.position_px for each in found], (-1, 3)),
        np.array([each.class_index for each in found], np.int32),
    )
    confidences = np.array([each.confidence for each in found], float)
    return Detections(image, points, confidences, model.class_names, model.dims)


def _combined(each: Sequence[NDArray[np.float32]], combine: Combining) -> NDArray[np.float32]:
    if len(each) == 1:
        return each[0]
    if combine == "mean":
        return np.asarray(np.mean(each, axis=0))
    # A class then beats the background only where it does so in every model.
    return np.asarray(np.min([scores - scores[0] for scores in each], axis=0))


def _alike(one: Preprocessing, other: Preprocessing) -> bool:
    sizes = zip(one.freiburg_size_um, other.freiburg_size_um, strict=True)
    close = all(math.isclose(a, b, rel_tol=_SAME_PIXEL_SIZE) for a, b in sizes)
    return close and one.normalization == other.normalization
