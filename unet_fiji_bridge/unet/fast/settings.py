"""What a fast model needs besides its weights. These are the JSON settings of its file."""

from typing import Annotated

from pydantic import BaseModel, Field, model_validator

from unet_fiji_bridge.model_file import damaged_model, parsed_settings
from unet_fiji_bridge.values.model import Model

_Share = Annotated[float, Field(ge=0, le=1)]
_Positive = Annotated[float, Field(gt=0, le=1000)]


class Architecture(BaseModel, frozen=True):
    widths: tuple[Annotated[int, Field(ge=1, le=2048)], ...] = Field(min_length=2, max_length=6)
    """Channels at each level. The first level is at half the xy resolution, and each next at half again."""
    z_strides: tuple[Annotated[int, Field(ge=1, le=2)], ...] = ()
    """For a 3D network: how much coarser each level is in z than the one before."""
    flat_levels: int = Field(default=0, ge=0)
    """So many first levels do not look across slices, which lie too far apart for them."""

    @model_validator(mode="after")
    def _one_stride_per_level(self) -> "Architecture":
        if len(self.z_strides) not in (0, len(self.widths)) or self.z_strides[:1] == (2,):
            raise ValueError("z_strides must start with 1 and have an entry for each level")
        return self

    @property
    def dims(self) -> int:
        return 3 if self.z_strides else 2


class Scale(BaseModel, frozen=True):
    zoom: tuple[_Positive, _Positive, _Positive] = (1, 1, 1)
    """(z, y, x): model pixels for each pixel of the training images."""
    z_spacing_px: _Positive = 1
    """The distance between the model's slices, in its xy pixels."""
    point_radius_px: _Positive = 5
    """The radius of the bump that stands for a point with no close neighbour, in model pixels."""
    diameter_px: _Positive | None = None
    """The thickness of the typical training object, in model pixels."""
    adapts: bool = False
    """Each image gets the zoom that suits its own objects, and `zoom` is only the first guess."""


class Thresholds(BaseModel, frozen=True):
    affinity: _Share = 0.4
    """Fragments join if their mean affinity is above this."""
    confidence: _Share = 0.7
    size_px: float = Field(default=0, ge=0)
    """The smallest object, in model pixels or voxels."""


class Settings(BaseModel, frozen=True):
    architecture: Architecture
    scale: Scale
    thresholds: Thresholds


def settings_of(model: Model) -> Settings:
    settings = parsed_settings(model, Settings)
    if settings.architecture.dims != model.dims:
        raise damaged_model(model.name, f"its network is not {model.dims}D")
    return settings
