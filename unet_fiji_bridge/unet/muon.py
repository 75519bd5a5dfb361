"""The Muon optimiser (Jordan et al. 2024) for convolution kernels.

It replaces each update by a near-orthogonal one, which pays off most in short trainings. torch's own
takes matrices only and computes in bfloat16, which most CPUs emulate slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ITERATIONS = 4


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: Iterable[Tensor], *, lr: float, momentum: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                if not self.state[kernel]:
                    self.state[kernel]["average"] = torch.zeros_like(kernel)
                average = self.state[kernel]["average"].lerp_(kernel.grad, 1 - group["momentum"])
                update = kernel.grad.lerp(average, group["momentum"]).movedim(1, -1)
                update = orthogonalized(update.flatten(1)).view(update.shape).movedim(-1, 1)
                kernel.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def orthogonalized(matrix: Tensor) -> Tensor:
    """`matrix` with its singular values brought near 1.

    Kernels are far wider than tall, so the iteration runs on the small Gram matrix.
    """
    a, b, c = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    gram = matrix @ matrix.T
    bound = gram.norm() + 1e-12
    gram /= bound
    total = None
    for iteration in range(_ITERATIONS):
        factor = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal().add_(a)
        total = factor / bound.sqrt() if total is None else factor @ total
        if iteration < _ITERATIONS - 1:
            gram = factor @ gram @ factor
    assert total is not None
    return torch.mm(total, matrix)
