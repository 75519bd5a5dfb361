"""Fitting a training into its budget."""

import time
from collections.abc import Callable

from unet_fiji_bridge.values.jobs import Budget

_MAX_VALIDATIONS = 10
_VALIDATION_SHARE = 0.05
_STEPS_BETWEEN_VALIDATIONS = 100
# The last validation, the choice of thresholds and the files take this many validations' time.
_VALIDATIONS_TO_FINISH = 3
_SECONDS_TO_FINISH = 1.0


class Schedule:
    """Tells how far along a training is, and when to validate.

    With a budget in steps, nothing depends on the clock, so a run can be repeated exactly.
    """

    def __init__(
        self, budget: Budget, step: int = 0, done: float = 0, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self.step, self.done = step, done
        self._budget, self._clock = budget, clock
        self._first = (clock(), done)
        self._deadline = budget.started + 60 * (budget.minutes or 0) * (1 - done)
        self._validation_s = 0.0
        self._validated = (clock(), done)

    def advance(self) -> None:
        self.step += 1
        if self._budget.steps:
            self.done = min(self.step / self._budget.steps, 1)
            return
        start, done_at_start = self._first
        end = self._deadline - _VALIDATIONS_TO_FINISH * self._validation_s - _SECONDS_TO_FINISH
        elapsed = min((self._clock() - start) / (end - start), 1) if end > start else 1
        self.done = 1 if elapsed == 1 else max(self.done, done_at_start + (1 - done_at_start) * elapsed)

    @property
    def seconds_left(self) -> float:
        if not self._budget.steps:
            return max(self._deadline - self._clock(), 0)
        start, done_at_start = self._first
        return (self._clock() - start) * (1 - self.done) / max(self.done - done_at_start, 1e-9)

    @property
    def should_validate(self) -> bool:
        if self.done == 1:
            return True
        if self._budget.steps:
            return self.step % max(self._budget.steps // _MAX_VALIDATIONS, _STEPS_BETWEEN_VALIDATIONS) == 0
        when, done_then = self._validated
        affordable = self._clock() - when >= self._validation_s / _VALIDATION_SHARE
        return affordable and self.done - done_then >= 1 / _MAX_VALIDATIONS and self.done < 0.95

    def validated(self, seconds: float) -> None:
        self._validation_s, self._validated = seconds, (self._clock(), self.done)
