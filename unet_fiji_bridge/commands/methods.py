"""The methods, each loaded only when it is used."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NamedTuple, Protocol

from unet_fiji_bridge.commands.classic_options import ClassicOptions
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.jobs import PredictionSettings, TrainingJob
from unet_fiji_bridge.values.model import Model

DEFAULT_METHOD = "fast"


class Predictor(Protocol):
    @property
    def model(self) -> Model: ...

    @property
    def device_name(self) -> str: ...

    def __call__(self, image: Image) -> Result | Detections:
        """`image` has the model's number of channels."""


class Method(NamedTuple):
    package: str
    """It has `training.train` and `prediction.predictor`."""
    options: frozenset[str]
    """Of `train`: those that mean something to this method, beyond what every job has."""
    points_are_objects: bool = False
    """It learns a point as a small disk. So it takes points beside outlines, and any model gives points."""

    @property
    def train(self) -> Callable[[TrainingJob], Model]:
        return import_module(f"unet_fiji_bridge.{self.package}.training").train  # type: ignore[no-any-return]

    @property
    def predictor(self) -> Callable[[Sequence[Model], PredictionSettings], Predictor]:
        return import_module(f"unet_fiji_bridge.{self.package}.prediction").predictor  # type: ignore[no-any-return]


_UNET_OPTIONS = frozenset({"learning_rate", "disk_radius", "ignore_radius", "match_distance"})
METHODS = {
    "fast": Method("unet.fast", _UNET_OPTIONS),
    "classic": Method(
        "unet.classic", _UNET_OPTIONS.union(ClassicOptions.__annotations__), points_are_objects=True
    ),
    "multicellseg": Method("multicellseg", frozenset({"patch_size"})),
}


def method_of(model: Model) -> Method:
    if model.method not in METHODS:
        raise InputError(
            f"{model.name} uses the method {model.method!r}, which this release lacks. "
            "Upgrade unet-fiji-bridge."
        )
    return METHODS[model.method]
