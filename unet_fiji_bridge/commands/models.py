"""Opening models, keeping them warm, and checking that an image suits them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from unet_fiji_bridge.commands.methods import Predictor, method_of
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.model_file import load_model
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.jobs import PredictionSettings
from unet_fiji_bridge.values.model import Model

ModelSource = PathLike | Model
Models = ModelSource | Sequence[ModelSource]


def open_model(source: ModelSource) -> Model:
    if isinstance(source, Model):
        return source
    if not Path(source).is_file():
        raise InputError(f"There is no model file {source}. `unet-fiji train` makes one.")
    status = Path(source).stat()
    return _loaded(Path(source).absolute(), (status.st_ino, status.st_size, status.st_mtime_ns))


def open_predictor(models: Models, options: Mapping[str, Any]) -> Predictor:
    given = {field.name: options[field.name] for field in fields(PredictionSettings) if field.name in options}
    return _predictor(tuple(map(open_model, _listed(models))), PredictionSettings(**given))


def model_paths(models: Models) -> list[PathLike]:
    return [source for source in _listed(models) if not isinstance(source, Model)]


def predict(predictor: Predictor, image: Image) -> Result | Detections:
    model = predictor.model
    if model.dims == 3 and image.grid[1] == 1:
        way_out = (
            "If its frames are slices, give --axes." if image.grid[0] > 1 else "Use a z-stack or a 2D model."
        )
        raise InputError(f"{image.name} has one slice, but the model {model.name} is 3D. {way_out}")
    return predictor(with_channels(image, model.channels, f"the model {model.name} was trained on"))


def with_channels(image: Image, count: int, wanted_by: str) -> Image:
    if image.channels == count:
        return image
    if count == 1 and is_grey(image):
        return replace(image, pixels=image.pixels[:, :1], chosen_from=image.whole)
    way_out = (
        "Choose one with --channel."
        if count == 1
        else "Give images with the same channels, in the same order."
    )
    raise InputError(
        f"{image.name} has {image.channels} channel{'s' * (image.channels != 1)}, "
        f"but {wanted_by} {count}. {way_out}"
    )


def is_grey(image: Image) -> bool:
    """Grey images are often saved as RGB."""
    return all((frame[1:] == frame[0]).all() for frame in image.pixels)


def _listed(models: Models) -> Sequence[ModelSource]:
    listed = [models] if isinstance(models, str | os.PathLike | Model) else models
    if not listed:
        raise InputError("No model was given. Name one with --model; `unet-fiji train` makes one.")
    return listed


@lru_cache(maxsize=4)
def _loaded(path: Path, version: tuple[int, ...]) -> Model:
    """`version` is only part of the cache's key: a file that has changed is read again."""
    return load_model(path)


@lru_cache(maxsize=2)
def _predictor(models: tuple[Model, ...], settings: PredictionSettings) -> Predictor:
    first = models[0]
    for other in models[1:]:
        for part in ("method", "finds", "class_names", "channels", "dims"):
            if getattr(other, part) != getattr(first, part):
                raise InputError(
                    f"{first.name} and {other.name} cannot be combined: "
                    f"they differ in {part.replace('_', ' ')} "
                    f"({getattr(first, part)} and {getattr(other, part)})."
                )
    return method_of(first).predictor(models, settings)
