"""The Muon optimiser (Jordan et al. 2024) for convolution kernels.

It replaces each update by a near-orthogonal one, which pays off most in short trainings. torch's own
takes matrices only and computes in bfloat16, which most CPUs emulate slowly.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from unet_fiji_bridge.unet.replay import Replayed

_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ITERATIONS = 4


class Muon(torch.optim.Optimizer):
    """Gradients must be zeroed in place between steps, and not dropped."""

    def __init__(self, kernels: Iterable[Tensor], *, lr: float, momentum: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})
        self._update = Replayed(self._update_all)

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        self._update(torch.full((), group["lr"], device=group["params"][0].device))

    def _update_all(self, rate: Tensor) -> Tensor:
        (group,) = self.param_groups
        kernels, kept = group["params"], 1 - rate * group["weight_decay"]
        # Padding all to one size costs a GPU less than it saves in launches.
        for batch in [kernels] if rate.is_cuda else [[kernel] for kernel in kernels]:
            directions = [self._direction(kernel, group["momentum"]) for kernel in batch]
            for kernel, update in zip(batch, _each_orthogonalized(directions), strict=True):
                kernel.mul_(kept).addcmul_(update, rate, value=-1)
        return rate

    def _direction(self, kernel: Tensor, momentum: float) -> Tensor:
        assert kernel.grad is not None
        if not self.state[kernel]:
            self.state[kernel]["average"] = torch.zeros_like(kernel)
        return kernel.grad.lerp(self.state[kernel]["average"].lerp_(kernel.grad, 1 - momentum), momentum)


def _each_orthogonalized(kernels: Sequence[Tensor]) -> list[Tensor]:
    matrices = [kernel.movedim(1, -1).flatten(1) for kernel in kernels]
    padded = matrices[0].new_zeros(len(matrices), *map(max, zip(*(m.shape for m in matrices), strict=True)))
    for slot, matrix in zip(padded, matrices, strict=True):
        slot[: len(matrix), : matrix.shape[1]] = matrix
    return [
        slot[: len(matrix), : matrix.shape[1]].view(kernel.movedim(1, -1).shape).movedim(-1, 1)
        for slot, matrix, kernel in zip(orthogonalized(padded), matrices, kernels, strict=True)
    ]


def orthogonalized(matrices: Tensor) -> Tensor:
    """Each of (N, rows, columns) with its singular values brought near 1. Zero rows and columns stay so.

    Kernels are far wider than tall, so the iteration runs on the small Gram matrix.
    """
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / _norms(matrices)
    gram = matrices @ matrices.mT
    bound = _norms(gram)
    gram /= bound
    total = None
    for iteration in range(_ITERATIONS):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        total = factor / bound.sqrt() if total is None else factor @ total
        if iteration < _ITERATIONS - 1:
            gram = factor @ gram @ factor
    assert total is not None
    return torch.bmm(total, matrices)


def _norms(matrices: Tensor) -> Tensor:
    return torch.add(matrices.norm(dim=(1, 2), keepdim=True), 1e-12)
