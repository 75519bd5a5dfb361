"""Training patches as another microscope might have recorded them."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_HAZE_GRAIN = (5, 12, 12)


def relit(images: Tensor) -> Tensor:
    """Another gain, offset and noise level for each patch and channel of (N, C, [Z,] Y, X)."""
    if images.ndim == 5:
        images = _defocused(images)
    gain, offset, noise = _random_for_each(images, 3)
    return (
        images * torch.exp(0.9 * gain - 0.5)
        + 0.07 * (offset - 0.5)
        + 0.04 * noise**3 * torch.randn_like(images)
    )


def _defocused(volumes: Tensor) -> Tensor:
    """Stacks differ most in their sharpness, and in the haze that other slices throw on each."""
    blur, haze = _random_for_each(volumes, 2)
    shape = volumes.shape[2:]
    slices, rows, columns = (math.ceil(n / grain) for n, grain in zip(shape, _HAZE_GRAIN, strict=True))
    coarse = F.adaptive_avg_pool3d(volumes, (slices, rows, columns))
    blurred = F.avg_pool3d(volumes, (1, 3, 3), stride=1, padding=(0, 1, 1), count_include_pad=False)
    veil = 1.5 * haze**2 * F.interpolate(coarse, shape, mode="trilinear")
    return (volumes.lerp(blurred, blur**2) + veil) / (1 + haze**2 / 2)


def _random_for_each(images: Tensor, count: int) -> tuple[Tensor, ...]:
    return torch.rand(count, *images.shape[:2], *[1] * (images.ndim - 2), device=images.device).unbind()
