"""Opening models as predictors, which stay loaded until their files change."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from unet_fiji_bridge.commands.methods import Predictor, method_of
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.freiburg.modeldef import file_kind
from unet_fiji_bridge.hdf5 import open_hdf5
from unet_fiji_bridge.model_file import load_model
from unet_fiji_bridge.values.jobs import PredictionSettings
from unet_fiji_bridge.values.model import Model

ModelSource = PathLike | Model
Models = ModelSource | Sequence[ModelSource]

GENERAL = "general"
"""The name of the model that ships in the package. Every model file's name has a suffix, so none hides it."""
SHIPPED_MODELS = Path(__file__).parents[1] / "models"
_GENERAL_PATH = SHIPPED_MODELS / "general.h5"


def open_model(source: ModelSource, weights: PathLike | None = None) -> Model:
    return _open_models(_listed(source), weights)[0]


def open_predictor(models: Models, options: Mapping[str, Any], as_points: bool = False) -> Predictor:
    """With `as_points`, a method that can give either gives points and not outlines."""
    return Recipe.of(models, options, as_points).predictor()


@dataclass(frozen=True)
class Recipe:
    """All that makes a predictor, here or on a worker."""

    models: tuple[Model, ...]
    settings: PredictionSettings
    as_points: bool

    @classmethod
    def of(cls, models: Models, options: Mapping[str, Any], as_points: bool) -> "Recipe":
        given = {
            field.name: options[field.name] for field in fields(PredictionSettings) if field.name in options
        }
        return cls(
            _open_models(_listed(models), options.get("weights")), PredictionSettings(**given), as_points
        )

    def on(self, device: str) -> "Recipe":
        return replace(self, settings=replace(self.settings, device=device))

    def predictor(self) -> Predictor:
        return _predictor(self.models, self.settings, self.as_points)

    @cached_property
    def digest(self) -> str:
        """Of all but the device."""
        facts = [*map(_model_digest, self.models), replace(self.settings, device=""), self.as_points]
        return hashlib.sha256(repr(facts).encode()).hexdigest()


def model_paths(models: Models, weights: PathLike | None = None) -> list[PathLike]:
    return [source for source in (*_listed(models), weights) if source and not isinstance(source, Model)]


@lru_cache(maxsize=4)
def _model_digest(model: Model) -> str:
    digest = hashlib.sha256(f"{model!r} {model.settings!r}".encode())
    for name, array in sorted(model.arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()


def _listed(models: Models) -> Sequence[ModelSource]:
    listed = [models] if isinstance(models, str | os.PathLike | Model) else models
    if not listed:
        raise InputError("No model was given. Name one with --model; `unet-fiji train` makes one.")
    return [_GENERAL_PATH if str(source).lower() == GENERAL else source for source in listed]


def _open_models(sources: Sequence[ModelSource], weights: PathLike | None) -> tuple[Model, ...]:
    definitions = [source for source in sources if _is_definition(source)]
    if definitions and weights is None:
        raise InputError(
            f"{definitions[0]} is a Freiburg model definition, which holds no weights. "
            "Give its .caffemodel.h5 file with --weights."
        )
    if weights is not None and len(definitions) != 1:
        raise InputError(
            f"--weights {weights} needs one Freiburg model definition. "
            "Give the .modeldef.h5 file as the model, or leave out --weights."
        )
    return tuple(
        source
        if isinstance(source, Model)
        else _loaded(_version(source), _version(weights) if weights and source in definitions else None)
        for source in sources
    )


def _is_definition(source: ModelSource) -> bool:
    if isinstance(source, Model):
        return False
    if not Path(source).is_file():
        raise InputError(f"There is no model file {source}. `unet-fiji train` makes one.")
    with open_hdf5(source) as file:
        kind = file_kind(file)
    if kind == "weights":
        raise InputError(
            f"{source} holds only the weights of a Freiburg model. "
            "Give it with --weights, and its .modeldef.h5 file as the model."
        )
    return kind == "definition"


class _Version(NamedTuple):
    """A cache's key: a file that has changed is read again."""

    path: Path
    status: tuple[int, ...]


def _version(path: PathLike) -> _Version:
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Check the name and the folder.")
    status = Path(path).stat()
    return _Version(Path(path).absolute(), (status.st_ino, status.st_size, status.st_mtime_ns))


@lru_cache(maxsize=4)
def _loaded(model: _Version, weights: _Version | None) -> Model:
    if weights is None:
        loaded = load_model(model.path)
        return replace(loaded, name=GENERAL) if model.path == _GENERAL_PATH.absolute() else loaded
    from unet_fiji_bridge.unet.classic.conversion import from_freiburg  # loads torch

    return from_freiburg(model.path, weights.path)


@lru_cache(maxsize=2)
def _predictor(models: tuple[Model, ...], settings: PredictionSettings, as_points: bool) -> Predictor:
    if as_points and method_of(models[0]).points_are_objects:
        models = tuple(replace(model, finds="points") for model in models)
    first = models[0]
    if settings.diameter and first.method != "fast":
        raise InputError(
            f"{first.name} is a {first.method} model, which takes --pixel-size but no --diameter."
        )
    for other in models[1:]:
        for part in ("method", "finds", "class_names", "channels", "dims"):
            if getattr(other, part) != getattr(first, part):
                raise InputError(
                    f"{first.name} and {other.name} cannot be combined: "
                    f"they differ in {part.replace('_', ' ')} "
                    f"({getattr(first, part)} and {getattr(other, part)})."
                )
    return method_of(first).predictor(models, settings)
