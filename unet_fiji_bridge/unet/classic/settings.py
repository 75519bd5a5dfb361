"""What decides the training arrays. The defaults are the paper's."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self, TypeVar, get_args

from unet_fiji_bridge.annotations.options import parse_pixel_size
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.modeldef import ModelDefinition
from unet_fiji_bridge.values.image import VoxelSize

# Far above any useful value, and low enough that a point's ball fits in memory.
_MAX_SIZE_PX = 100
_MAX_SIGMA_PX = 1000
_MAX_WEIGHT = 10**6

_Settings = TypeVar("_Settings", "Preprocessing", "TargetSettings")
Normalization = Literal["none", "min-max", "standard", "unit-norm"]
NORMALIZATIONS: tuple[Normalization, ...] = get_args(Normalization)
"""Indexed by a model definition's `normalization_type`."""


@dataclass(frozen=True)
class Preprocessing:
    element_size_um: tuple[float | None, ...]
    """The model's pixel size, (z,) y, x, where it is known. Its length decides between 2D and 3D."""
    normalization: Normalization = "min-max"
    antialias: bool = False
    """Smooth before shrinking. Off by default, because existing weights were trained without it."""
    uncalibrated_um: float | None = 1.0
    """The size of an uncalibrated pixel, as Freiburg models expect it. None leaves such an axis as it is."""

    def __post_init__(self) -> None:
        known = [size for size in self.element_size_um if size is not None]
        if self.dims not in (2, 3) or not all(0 < size < math.inf for size in known):
            raise InputError(
                f"The model's element size cannot be {self.element_size_um}. "
                "Give two or three sizes above 0, in µm: (z,) y, x."
            )

    @property
    def dims(self) -> int:
        return len(self.element_size_um)

    @property
    def voxel_size_um(self) -> VoxelSize:
        z, y, x = (None, *self.element_size_um)[-3:]
        return z, y, x

    @property
    def freiburg_size_um(self) -> tuple[float, ...]:
        """The plugin takes an unknown size for 1 µm, so with that it leaves such images as they are."""
        return tuple(size or 1.0 for size in self.element_size_um)

    def with_options(self, options: Mapping[str, Any]) -> "Preprocessing":
        changed = _with_options(self, options)
        if options.get("element_size") is None:
            return changed
        try:
            z, y, x = parse_pixel_size(options["element_size"])
        except InputError as error:
            raise InputError(str(error).replace("--pixel-size", "--element-size")) from None
        return replace(changed, element_size_um=(z or self.element_size_um[0], y, x)[-self.dims :])

    @classmethod
    def of(cls, definition: ModelDefinition) -> Self:
        return cls(definition.element_size_um, NORMALIZATIONS[definition.normalization_type])


@dataclass(frozen=True)
class TargetSettings:
    """Lengths are in model pixels. A sigma of 0 turns its term off."""

    background_weight: float = 0.1
    """v_bal: the weight of background far from any object, where foreground has 1."""
    balance_sigma_px: float = 10.0
    """σ_bal: how far from an object the weight has fallen towards `background_weight`."""
    border_weight: float = 50.0
    """λ: the extra weight in the narrowest gap between two objects."""
    border_sigma_px: float = 6.0
    """σ_sep: how wide a gap still gets extra weight."""
    ridge_width_px: int = 1
    """The gap that is cut between touching objects of one class. 0 cuts none."""
    disk_radius_px: float = 2
    """A point becomes a disk, or in 3D a ball, of this radius."""
    ignore_radius_px: float | None = None
    """Background this close to a point is ignored. None means twice the disk radius."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            most = (
                _MAX_SIGMA_PX
                if "sigma" in field.name
                else _MAX_SIZE_PX
                if "_px" in field.name
                else _MAX_WEIGHT
            )
            if value is not None and not 0 <= value <= most:
                raise InputError(f"{field.name} cannot be {value}. Choose a value from 0 to {most}.")
        if self.ridge_width_px != int(self.ridge_width_px):
            raise InputError(f"ridge_width_px cannot be {self.ridge_width_px}. Choose a whole number.")

    def with_options(self, options: Mapping[str, Any]) -> "TargetSettings":
        radii = {f"{name}_px": options.get(name) for name in ("disk_radius", "ignore_radius")}
        return _with_options(self, {**options, **radii})

    @classmethod
    def of(cls, definition: ModelDefinition) -> Self:
        """The values that the definition holds, and the default for each one that it lacks."""
        names = {field.name for field in fields(cls)}
        try:
            return cls(**definition.model_dump(include=names, exclude_none=True))
        except InputError as error:
            raise InputError(f"In the definition of the model {definition.name}, {error}") from None


def _with_options(settings: _Settings, options: Mapping[str, Any]) -> _Settings:
    names = [field.name for field in fields(settings) if options.get(field.name) is not None]
    return replace(settings, **{name: options[name] for name in names})
