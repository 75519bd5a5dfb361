"""The one training loop: budget, validation, best weights and checkpoints."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.evaluation.validation import Validation
from unet_fiji_bridge.reporting import reporter, say
from unet_fiji_bridge.unet.checkpoints import (
    Position,
    TrainingState,
    optimizer_arrays,
    restore_optimizers,
    save_checkpoint,
)
from unet_fiji_bridge.unet.schedule import Schedule
from unet_fiji_bridge.unet.weights import set_weights, weights_of
from unet_fiji_bridge.values.jobs import TrainingJob
from unet_fiji_bridge.values.model import Model

_CHECKPOINT_EVERY_S = 30
_LOSS_EVERY_STEPS = 10


class Fitter(Protocol):
    """What a step of training needs."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def optimizers(self) -> Sequence[torch.optim.Optimizer]: ...

    def learn(self, rng: np.random.Generator, done: float) -> Tensor:
        """Add the gradients of a new batch, and return its loss."""

    def rate(self, step: int, done: float) -> float:
        """The factor on the optimisers' learning rates."""


class Learner(Fitter, Protocol):
    """What a method brings to the loop."""

    def validate(self) -> Validation: ...

    def model(self) -> Model:
        """With the network's present weights."""


def new_state(job: TrainingJob) -> TrainingState:
    budget = job.budget
    position = Position(
        seed=job.seed, budget_minutes=budget.minutes, budget_steps=budget.steps, options=dict(job.options)
    )
    return TrainingState(position)


def resumed(job: TrainingJob, state: TrainingState) -> TrainingJob:
    """The job with the stopped training's seed, budget and options, as far as the user gave no others."""
    position = state.position
    if job.budget.minutes or job.budget.steps:
        position.budget_minutes, position.budget_steps = job.budget.minutes, job.budget.steps
    position.options |= job.options
    say(f"Resuming at step {position.step}, {position.done:.0%} of the way.")
    budget = replace(job.budget, minutes=position.budget_minutes, steps=position.budget_steps)
    return replace(job, seed=position.seed, budget=budget, options=position.options)


class Trainer:
    def __init__(self, learner: Learner, job: TrainingJob, state: TrainingState) -> None:
        self._learner, self._state, self._checkpoint_path = learner, state, job.checkpoint_path
        self._held_out, budget = job.validation_is_held_out, job.budget
        self._schedule = Schedule(budget, state.position.step, state.position.done)
        self._minute_zero = budget.started - 60 * state.position.minutes
        self._checkpointed = time.monotonic()
        self._losses: list[Tensor] = []
        restore_optimizers(learner.optimizers, state.optimizer_arrays)

    @property
    def steps(self) -> int:
        return self._schedule.step

    def run(self) -> None:
        """Train until the budget is spent, and leave the network with the best weights, just validated."""
        try:
            with torch.random.fork_rng(devices=[]):
                last = self._loop()
        except KeyboardInterrupt:
            if self._checkpoint_path:
                self._save_checkpoint()
                say(f"Saved {self._checkpoint_path}. To go on, train again with --resume.")
            raise
        position = self._state.position
        # The last weights have settled, and the best of ten earlier ones is up to twice the noise too good.
        if position.best_score > last.score + 2 * last.noise:
            set_weights(self._learner.network, self._state.best_weights)
            say(f"Keeping the weights of step {position.best_step}, which validated best.")
            last = self._learner.validate()
        if last.evaluation and self._held_out:
            say(f"Validation, before the thresholds are tuned: {last.evaluation!r}")

    def _loop(self) -> Validation:
        schedule = self._schedule
        with reporter().task("Training") as progress:
            while True:
                if schedule.done < 1:
                    self._step()
                if schedule.step % _LOSS_EVERY_STEPS == 0 or schedule.done == 1:
                    self._record_loss()
                if schedule.should_validate:
                    validation = self._validate()
                    if schedule.done == 1:
                        return validation
                if time.monotonic() - self._checkpointed > _CHECKPOINT_EVERY_S:
                    self._save_checkpoint()
                progress(schedule.done, self._status())

    def _step(self) -> None:
        schedule = self._schedule
        self._losses.append(take_step(self._learner, self._state.position.seed, schedule.step, schedule.done))
        schedule.advance()

    def _record_loss(self) -> None:
        """Only now and then, because reading a loss makes the CPU wait for the GPU."""
        if not self._losses:
            return
        loss = float(torch.stack(self._losses).mean())
        self._losses.clear()
        if not math.isfinite(loss):
            raise InputError(
                f"The training diverged at step {self._schedule.step}: its loss is not a number. "
                "Try a lower --learning-rate, or --precision float32."
            )
        self._record({"training loss": loss})

    def _validate(self) -> Validation:
        self._record_loss()
        start, position = time.monotonic(), self._state.position
        validation = self._learner.validate()
        self._schedule.validated(time.monotonic() - start)
        curves, judged = validation.curves, "" if self._held_out else " on training images"
        if judged:
            curves = {name.removeprefix("validation "): value for name, value in curves.items()}
        self._record({name + judged: value for name, value in curves.items()})
        if validation.score > position.best_score:
            position.best_score, position.best_step = validation.score, self._schedule.step
            self._state.best_weights = weights_of(self._learner.network)
        scores = ", ".join(f"{name} {value:.3f}" for name, value in curves.items())
        say(f"  step {self._schedule.step}: {self._status()}; {scores}{judged}")
        return validation

    def _record(self, values: Mapping[str, float]) -> None:
        minutes = self._minutes()
        for name, value in values.items():
            if math.isfinite(value):
                self._state.curves.setdefault(name, []).append((round(minutes, 4), round(value, 5)))
        reporter().plot(minutes, values)

    def _save_checkpoint(self) -> None:
        self._record_loss()
        if self._checkpoint_path:
            position = self._state.position
            position.step, position.done = self._schedule.step, self._schedule.done
            position.minutes = self._minutes()
            self._state.optimizer_arrays = optimizer_arrays(self._learner.optimizers)
            save_checkpoint(self._checkpoint_path, self._learner.model(), self._state)
        self._checkpointed = time.monotonic()

    def _status(self) -> str:
        minutes, seconds = divmod(round(self._schedule.seconds_left), 60)
        losses = self._state.curves.get("training loss")
        return (f"loss {losses[-1][1]:.3f}, " if losses else "") + f"{minutes}:{seconds:02} left"

    def _minutes(self) -> float:
        return (time.monotonic() - self._minute_zero) / 60


def take_step(fitter: Fitter, seed: int, step: int, done: float) -> Tensor:
    """Learn from one new batch, and return its loss."""
    # Each step has its own random numbers, so a resumed training draws what an unbroken one would.
    rng = np.random.default_rng([seed, step])
    seed_torch(int(rng.integers(2**32)), next(fitter.network.parameters()).device)
    fitter.network.train()
    for optimizer in fitter.optimizers:
        optimizer.zero_grad(set_to_none=False)
    loss = fitter.learn(rng, done)
    for optimizer in fitter.optimizers:
        for group in optimizer.param_groups:
            group["lr"] = group.setdefault("full_lr", group["lr"]) * fitter.rate(step, done)
        optimizer.step()
    return loss


def backpropagated(loss: Tensor) -> Tensor:
    torch.autograd.backward(loss)
    return loss.detach()


def seed_torch(seed: int, device: torch.device) -> None:
    """`torch.manual_seed` queues a call for every absent GPU backend, which is too slow for every step."""
    if device.type == "cpu":
        torch.default_generator.manual_seed(seed)
    elif device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
    else:
        torch.manual_seed(seed)
