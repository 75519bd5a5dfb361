"""From MultiCellSeg models and an image to a result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit

from unet_fiji_bridge.multicellseg.cascade import Cascade
from unet_fiji_bridge.multicellseg.features import Features, features_of
from unet_fiji_bridge.multicellseg.graph_cut import STRONGEST_LOG_ODDS, refine
from unet_fiji_bridge.multicellseg.noise import only_noise
from unet_fiji_bridge.multicellseg.planes import Plane, grey_plane, resized, working_shape
from unet_fiji_bridge.reporting import reporter, say
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.jobs import PredictionSettings
from unet_fiji_bridge.values.model import Model
from unet_fiji_bridge.values.objects import FoundObject

_SMALLEST_OBJECT_PATCHES = 0.25


@dataclass(frozen=True)
class Predictor:
    models: Sequence[Model]
    cascades: Sequence[Cascade]
    asked: PredictionSettings
    device_name: str = "the CPU"

    @property
    def model(self) -> Model:
        return self.models[0]

    def __call__(self, image: Image) -> Result:
        (frames, slices, *own_shape), shape = image.grid, working_shape(image, self.model.voxel_size_um)
        if abs(math.log(factor := shape[1] / own_shape[1])) > 0.1:
            say(f"{image.name}: rescaled by {factor:.3g} in x to the pixel size of the model.")
        min_size = self.asked.min_size
        if min_size is None:
            patch_px = self.cascades[0].settings.patch_size_px ** 2 * math.prod(own_shape) / math.prod(shape)
            min_size = _SMALLEST_OBJECT_PATCHES * patch_px
        maps = np.zeros((frames, 1, slices, *own_shape), np.float32) if self.asked.probabilities else None
        objects = []
        with reporter().task(image.name) as progress:
            for done, (frame, z) in enumerate(np.ndindex(frames, slices), 1):
                mask, probabilities = self.plane(image, frame, z)
                objects += _objects(mask, probabilities, frame, z, min_size)
                if maps is not None:
                    maps[frame, 0, z] = probabilities
                progress(done / (frames * slices))
        return Result(image, objects, self.model.class_names, 2, maps)

    def plane(self, image: Image, frame: int, z: int) -> tuple[NDArray[np.bool_], Plane]:
        """What was drawn, and the patches' probability of it, on the image's own grid."""
        first, own_shape = self.cascades[0], image.grid[2:]
        features, verdicts = zip(
            *(_judged(image, frame, z, *pair) for pair in zip(self.models, self.cascades, strict=True)),
            strict=True,
        )
        sign = 1 if first.drawn == "wound" else -1
        opinions = [sign * resized(verdict, features[0].grid.shape) for verdict in verdicts]
        log_odds = np.mean(opinions, axis=0) if self.asked.combine == "mean" else np.min(opinions, axis=0)
        background = refine(sign * log_odds, features[0].gradient, first.settings.patch_size_px)
        return (resized(background, own_shape) > 0.5) == (sign > 0), resized(expit(log_odds), own_shape)


def predictor(models: Sequence[Model], asked: PredictionSettings) -> Predictor:
    """Several models act as one, on the patches of the first."""
    if asked.average != "none":
        say("--average changes nothing here: MultiCellSeg's features are the same in every orientation.")
    return Predictor(models, [Cascade.of(model) for model in models], asked)


def _judged(image: Image, frame: int, z: int, model: Model, cascade: Cascade) -> tuple[Features, Plane]:
    """A plane's features, and each patch's log odds of background."""
    shape = working_shape(image, model.voxel_size_um)
    features = features_of(grey_plane(image, frame, z, shape), cascade.settings.patch_size_px)
    log_odds = cascade.log_odds(features)
    if cascade.settings.noise_is_background:
        log_odds[resized(only_noise(image, frame, z, shape), log_odds.shape) > 0.5] = STRONGEST_LOG_ODDS
    return features, log_odds


def _objects(
    mask: NDArray[np.bool_], probabilities: Plane, frame: int, z: int, min_size: float
) -> list[FoundObject]:
    labels, _ = ndimage.label(mask)
    parts = [(box, labels[box] == value) for value, box in enumerate(ndimage.find_objects(labels), 1)]
    return [
        FoundObject(
            frame,
            (z, box[0].start, box[1].start),
            part[np.newaxis],
            1,
            float(probabilities[box][part].mean()),
        )
        for box, part in parts
        if np.count_nonzero(part) >= min_size
    ]
