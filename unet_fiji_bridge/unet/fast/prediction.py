"""From a fast model and an image to a result."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import reporter, say
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.unet.devices import choose_device
from unet_fiji_bridge.unet.fast.inference import Inference
from unet_fiji_bridge.unet.fast.network import Network, Outputs
from unet_fiji_bridge.unet.fast.objects import ObjectMaps
from unet_fiji_bridge.unet.fast.peaks import Peaks, find_peaks
from unet_fiji_bridge.unet.fast.settings import Scale, Settings, settings_of
from unet_fiji_bridge.unet.fast.sizing import scale_for
from unet_fiji_bridge.unet.fields import Field, fields_of
from unet_fiji_bridge.unet.symmetries import SYMMETRIES
from unet_fiji_bridge.unet.threads import Map, in_threads
from unet_fiji_bridge.unet.tiling import Shape, Tile
from unet_fiji_bridge.unet.weights import restored
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.jobs import PredictionSettings
from unet_fiji_bridge.values.labelling import Labelling
from unet_fiji_bridge.values.labels import Points
from unet_fiji_bridge.values.model import Model
from unet_fiji_bridge.values.scaling import calibration_factors, scaled_shape

# A network has been trained on sizes within about this factor of its own.
_MAX_ZOOM_MISMATCH = 1.45

Decoded = ObjectMaps | Peaks
"""A field as decoded before any threshold."""
Found = Labelling | Peaks
"""What is left of it after them."""


@dataclass(frozen=True)
class Predictor:
    model: Model
    settings: Settings
    inference: Inference
    asked: PredictionSettings = PredictionSettings()  # noqa: RUF009 (frozen, so safe to share)

    @property
    def device_name(self) -> str:
        return str(self.inference.device)

    def __call__(self, image: Image) -> Result | Detections:
        self.mention_rescaling(image)
        fitted = self.fitted_to(image)
        return fitted.result(image, fitted._decoded_fields(image))

    def mention_rescaling(self, image: Image) -> None:
        factors = calibration_factors(image, self.model.voxel_size_um, self.model.dims)
        if max(abs(math.log(factor)) for factor in factors) > 0.1:
            say(f"{image.name}: rescaled by {factors[-1]:.3g} in x to the pixel size of the model.")

    def fitted_to(self, image: Image) -> "Predictor":
        """At the scale that suits the objects in `image`. That is settled once, for all its fields."""
        return self.at_scale(scale_for(image, self))

    def at_scale(self, scale: Scale) -> "Predictor":
        settings = self.settings.model_copy(update={"scale": scale})
        return replace(self, settings=settings, asked=replace(self.asked, diameter=None))

    def model_shape(self, image: Image) -> Shape:
        return model_shape(image, self.model, self.settings, in_blocks=True)

    def decode(self, image: Image, tiles: Iterable[tuple[Tile, Outputs]]) -> Decoded:
        shape = self.model_shape(image)
        if self.model.finds == "points":
            return find_peaks(tiles, shape, image.grid[-len(shape) :], self.settings.scale)
        return ObjectMaps.collect(tiles, shape, len(self.model.class_names))

    def result(self, image: Image, fields: Iterable[tuple[Field, Decoded]]) -> Result | Detections:
        found, probabilities = [], None
        if self.gives_probabilities:
            probabilities = np.zeros(
                (image.grid[0], len(self.model.class_names), *image.grid[1:]), np.float32
            )
        for field, decoded in fields:
            found.append((field, self.found(image, field, decoded)))
            if probabilities is not None and isinstance(decoded, ObjectMaps):
                probabilities[field.frame, :, field.z] = decoded.probabilities(image.grid[-self.model.dims :])
        return self.assembled(image, found, probabilities)

    @property
    def gives_probabilities(self) -> bool:
        return self.asked.probabilities and self.model.finds == "objects"

    def found(self, image: Image, field: Field, decoded: Decoded, each: Map = in_threads) -> Found:
        thresholds, min_size = self.settings.thresholds, self.asked.min_size
        if isinstance(decoded, Peaks):
            return Peaks(*(column[decoded.confidences >= thresholds.confidence] for column in decoded))  # type: ignore[arg-type]
        if min_size is None:
            min_size = thresholds.size_px / self.model_pixels_per_pixel(image)
        objects = decoded.objects(thresholds.affinity, field, image.grid, each)
        large_enough = objects.extents.sizes_px >= max(min_size, 1)
        return objects.in_reading_order(large_enough & (objects.confidences >= thresholds.confidence))

    def assembled(
        self, image: Image, fields: Sequence[tuple[Field, Found]], probabilities: NDArray[np.float32] | None
    ) -> Result | Detections:
        if self.model.finds == "points":
            return self._detections(image, [(f, peaks) for f, peaks in fields if isinstance(peaks, Peaks)])
        objects = Labelling.joined([found for _, found in fields if isinstance(found, Labelling)])
        return Result(image, objects, self.model.class_names, self.model.dims, probabilities)

    def model_pixels_per_pixel(self, image: Image) -> float:
        return math.prod(self.model_shape(image)) / math.prod(image.grid[-self.model.dims :])

    def _decoded_fields(self, image: Image) -> Iterable[tuple[Field, Decoded]]:
        fields, shape = fields_of(image.grid, self.model.dims), self.model_shape(image)
        voxels, done = len(fields) * math.prod(shape), 0
        with reporter().task(image.name) as progress:

            def tiles(field: Field) -> Iterable[tuple[Tile, Outputs]]:
                nonlocal done
                for tile, outputs in self.inference.tiles(image.pixels[field.frame, :, field.z], shape):
                    yield tile, outputs
                    done += math.prod(part.stop - part.start for part in tile.kept)
                    progress(done / voxels)

            for field in fields:
                yield field, self.decode(image, tiles(field))

    def _detections(self, image: Image, fields: Sequence[tuple[Field, Peaks]]) -> Detections:
        places = np.repeat(
            [(f.frame, f.first_slice) for f, _ in fields], [len(p.classes) for _, p in fields], 0
        )
        positions, classes, confidences = map(np.concatenate, zip(*(p for _, p in fields), strict=True))
        positions = np.column_stack([places[:, 1], positions])[:, -3:]
        points = Points(places[:, 0].astype(np.int32), positions, classes.astype(np.int32))
        return Detections(image, points, confidences, self.model.class_names, self.model.dims)


def predictor(models: Sequence[Model], asked: PredictionSettings) -> Predictor:
    """Several models act as one, with the scale and the thresholds of the first."""
    first = models[0]
    for other in models[1:]:
        if abs(math.log(_model_pixel(other, first) / _model_pixel(first, other))) > math.log(
            _MAX_ZOOM_MISMATCH
        ):
            raise InputError(
                f"{first.name} and {other.name} work at different scales and cannot be combined. "
                "Combine models that were trained on the same kind of images."
            )
    device = choose_device(asked.device, asked.precision, first.dims)
    networks = [device.place(network_of(model).folded()) for model in models]
    inference = Inference(networks, device, SYMMETRIES[asked.average], asked.combine)
    return Predictor(first, settings_of(first), inference, asked)


def network_of(model: Model) -> Network:
    architecture = settings_of(model).architecture
    return restored(lambda: Network(architecture, model.channels, len(model.class_names), model.finds), model)


def model_shape(image: Image, model: Model, settings: Settings, in_blocks: bool = False) -> Shape:
    """Of a field of `image`, on the grid that the network works on."""
    factors = np.multiply(calibration_factors(image, model.voxel_size_um, model.dims), settings.scale.zoom)
    return scaled_shape(image, tuple(factors[-model.dims :].tolist()), in_blocks=in_blocks)


def _model_pixel(model: Model, other: Model) -> float:
    """In µm if both models are calibrated, and otherwise in pixels of the image."""
    size_um = model.voxel_size_um[2] if other.voxel_size_um[2] else None
    return (size_um or 1) / settings_of(model).scale.zoom[2]
