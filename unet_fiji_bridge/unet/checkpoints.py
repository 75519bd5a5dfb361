"""A checkpoint is a model file that also holds what its training needs to go on."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.model_file import damaged_model, load_model, save_model
from unet_fiji_bridge.unet.weights import Arrays
from unet_fiji_bridge.values.jobs import TrainingJob
from unet_fiji_bridge.values.model import Finds, Model


class Position(BaseModel):
    """How far a training has come."""

    seed: NonNegativeInt
    budget_minutes: float | None
    budget_steps: int | None
    options: dict[str, Any]
    step: NonNegativeInt = 0
    done: float = Field(default=0, ge=0, le=1)
    minutes: float = 0
    best_score: float = -1
    best_step: int = 0


@dataclass
class TrainingState:
    position: Position
    curves: dict[str, list[tuple[float, float]]] = field(default_factory=dict)
    best_weights: Arrays = field(default_factory=dict)
    optimizer_arrays: Arrays = field(default_factory=dict)


def save_checkpoint(path: Path, model: Model, state: TrainingState) -> None:
    arrays = {
        **model.arrays,
        **{f"best/{name}": array for name, array in state.best_weights.items()},
        **{f"optimizer/{name}": array for name, array in state.optimizer_arrays.items()},
    }
    settings = {**model.settings, "checkpoint": state.position.model_dump()}
    save_model(replace(model, arrays=arrays, settings=settings, curves=state.curves), path)


def load_checkpoint(job: TrainingJob, finds: Finds | None = None) -> tuple[Model, TrainingState]:
    """`finds` is what the method learns from these data, if not the job's own."""
    path, first = job.checkpoint_path, job.examples[0]
    assert path is not None
    model = load_model(path)
    learnt = (model.finds, model.class_names, model.channels, model.dims)
    if learnt != (finds or job.finds, first.labels.class_names, first.image.channels, first.labels.dims):
        raise InputError(
            f"{path} was learning {model.dims}D {model.finds} of {', '.join(model.class_names)} from "
            f"{model.channels} channel(s), which these data do not match. "
            "Give the same data, or leave out --resume."
        )
    try:
        position = Position.model_validate(model.settings.get("checkpoint"))
    except ValidationError as error:
        raise damaged_model(path.name, error) from error
    best, optimizer = _within(model.arrays, "best/"), _within(model.arrays, "optimizer/")
    return model, TrainingState(position, dict(model.curves), best, optimizer)


def optimizer_arrays(optimizers: Sequence[torch.optim.Optimizer]) -> Arrays:
    return {
        f"{index}/{parameter}/{name}": value.cpu().numpy()
        for index, optimizer in enumerate(optimizers)
        for parameter, values in optimizer.state_dict()["state"].items()
        for name, value in values.items()
    }


def restore_optimizers(optimizers: Sequence[torch.optim.Optimizer], arrays: Arrays) -> None:
    for index, optimizer in enumerate(optimizers):
        parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        state = optimizer.state_dict()
        for key, array in _within(arrays, f"{index}/").items():
            number, name = key.split("/")
            value = torch.tensor(array)
            if value.ndim:
                # Fused optimisers walk through raw memory, so the layout must be the parameter's.
                value = torch.empty_like(parameters[int(number)]).copy_(value)
            state["state"].setdefault(int(number), {})[name] = value
        optimizer.load_state_dict(state)


def _within(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
