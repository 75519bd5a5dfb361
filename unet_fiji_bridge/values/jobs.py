"""What a command asks of a method."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from unet_fiji_bridge.reporting import counted
from unet_fiji_bridge.values.labels import Example
from unet_fiji_bridge.values.model import Finds, Model

Precision = Literal["auto", "float32"]
Averaging = Literal["none", "mirror", "rotate"]
Combining = Literal["mean", "intersection"]


@dataclass(frozen=True)
class Budget:
    """Minutes or steps. With neither, the method chooses."""

    minutes: float | None = None
    steps: int | None = None
    started: float = field(default_factory=time.monotonic)
    """When the user asked: reading the data counts against the minutes."""

    def __str__(self) -> str:
        return counted(self.steps, "step") if self.steps else counted(self.minutes or 0, "minute")


@dataclass(frozen=True)
class TrainingJob:
    data_sets: Sequence[Sequence[Example]]
    """Each gets an equal share of the training. All have the same classes, channels and dims."""
    validation: Sequence[Example]
    """Never empty: with too few images to hold any out, these are training images."""
    budget: Budget = field(default_factory=Budget)
    seed: int = 0
    device: str = "auto"
    precision: Precision = "auto"
    base: Model | None = None
    """The model to fine-tune."""
    checkpoint_path: Path | None = None
    resume: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    """Those that the user gave of the method's own."""

    @property
    def examples(self) -> list[Example]:
        return [example for data_set in self.data_sets for example in data_set]

    @property
    def validation_is_held_out(self) -> bool:
        return self.validation[0] not in self.examples

    @property
    def finds(self) -> Finds:
        return "points" if any(len(example.labels.points) for example in self.examples) else "objects"


@dataclass(frozen=True)
class PredictionSettings:
    device: str = "auto"
    precision: Precision = "auto"
    average: Averaging = "none"
    combine: Combining = "mean"
    min_size: float | None = None
    """In the image's own pixels or voxels. None leaves it to the model."""
    diameter: float | None = None
    """Of a typical object, in the image's own pixels. None leaves the scale to the model."""
    probabilities: bool = False
