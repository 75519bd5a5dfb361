"""A trained model, whatever its method."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from numpy.typing import NDArray

from unet_fiji_bridge.values.image import VoxelSize

Finds = Literal["objects", "points"]
Curves = Mapping[str, list[tuple[float, float]]]
"""For each quantity, its (minutes, value) pairs."""


@dataclass(frozen=True, eq=False)
class Model:
    method: str
    finds: Finds
    class_names: tuple[str, ...]
    """Without the background."""
    channels: int
    dims: Literal[2, 3]
    voxel_size_um: VoxelSize
    """Of the training images. A calibrated image with another size is rescaled to it."""
    settings: Mapping[str, Any] = field(repr=False)
    """The method's own, as plain JSON values."""
    arrays: Mapping[str, NDArray[Any]] = field(repr=False)
    """The weights."""
    curves: Curves = field(default_factory=dict, repr=False)
    """How the training went."""
    name: str = "model"
    """How messages refer to the model: its file name."""
