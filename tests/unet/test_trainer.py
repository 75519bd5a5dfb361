import math

import pytest
import torch

from unet_fiji_bridge import InputError
from unet_fiji_bridge.evaluation.validation import Validation
from unet_fiji_bridge.unet.trainer import Trainer, backpropagated, new_state
from unet_fiji_bridge.values.jobs import Budget, TrainingJob


class Counter:
    """A learner whose one weight counts the steps, and whose scores are given."""

    def __init__(self, scores, slope=-1.0):
        self.network = torch.nn.Linear(1, 1, bias=False)
        torch.nn.init.zeros_(self.network.weight)
        self.optimizers = [torch.optim.SGD(self.network.parameters(), lr=1)]
        self.scores, self.slope = scores, slope

    def learn(self, rng, done):
        return backpropagated(self.slope * self.network.weight.sum())

    def rate(self, step, done):
        return 1

    def validate(self):
        return Validation({}, self.scores[self.network.weight.item()], noise=0.05)


def trained(learner):
    job = TrainingJob([], [object()], Budget(steps=300))
    Trainer(learner, job, new_state(job)).run()
    return learner.network.weight.item()


def test_clearly_better_earlier_weights_are_kept():
    assert trained(Counter({100: 0.5, 200: 0.8, 300: 0.6})) == 200


def test_the_last_weights_win_within_chance():
    assert trained(Counter({100: 0.5, 200: 0.8, 300: 0.78})) == 300


def test_a_diverged_loss_stops_with_a_message():
    with pytest.raises(InputError, match=r"diverged at step 10.*--learning-rate"):
        trained(Counter({}, slope=math.nan))
