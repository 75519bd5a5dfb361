"""A caffe solver's settings as a torch optimiser."""

import math

import torch

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.schema import Message, new_message
from unet_fiji_bridge.unet.classic.network import Network

MOMENTS = {"Adam": ("exp_avg", "exp_avg_sq"), "SGD": ("momentum_buffer",)}
"""What torch calls the history of each kind of solver."""
_POLICIES = ("fixed", "step", "multistep")


def check_solver(solver: Message, source: str) -> None:
    if solver.type not in MOMENTS:
        cause = f"its type is {solver.type}. Choose {' or '.join(MOMENTS)}"
    elif solver.lr_policy not in _POLICIES or (solver.lr_policy == "step" and not solver.stepsize):
        cause = f"its lr_policy is {solver.lr_policy}. Choose fixed, multistep, or step with a stepsize"
    elif not (0 < solver.base_lr < math.inf and 0 <= solver.momentum < 1 and 0 <= solver.momentum2 < 1):
        cause = "its rate or a momentum is out of range. Choose a rate above 0, and momenta below 1"
    else:
        return
    raise InputError(f"Cannot use the solver of {source}: {cause}.")


def optimizer_of(solver: Message, network: Network) -> torch.optim.Optimizer:
    """With a group for each parameter, in the net's order, since each has its own factors."""
    groups = [
        {
            "params": [parameter],
            "lr": solver.base_lr * factors.lr_mult,
            "weight_decay": solver.weight_decay * factors.decay_mult,
        }
        for layer, parameters in network.layer_parameters()
        for parameter, factors in zip(parameters, [*layer.param, *[new_message("Param")] * 2], strict=False)
    ]
    if solver.type == "SGD":
        return torch.optim.SGD(groups, momentum=solver.momentum)
    return torch.optim.Adam(groups, betas=(solver.momentum, solver.momentum2), eps=solver.delta, fused=True)


def rate_factor(solver: Message, step: int) -> float:
    match solver.lr_policy:
        case "step":
            return float(solver.gamma ** (step // solver.stepsize))
        case "multistep":
            return float(solver.gamma ** sum(step >= each for each in solver.stepvalue))
    return 1.0
