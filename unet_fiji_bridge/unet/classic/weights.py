"""The paper's loss weights for background pixels."""

import math

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.unet.classic.distances import two_nearest_distances
from unet_fiji_bridge.unet.classic.settings import TargetSettings

# Terms below this are dropped, which bounds how far distances are needed.
NEGLIGIBLE_WEIGHT = 1e-4


def add_class_weights(
    weights: NDArray[np.float32], instances: NDArray[np.int32], settings: TargetSettings
) -> None:
    """Add what the instances of one class contribute to the weight of the background around them.

    (1 - v_bal) exp(-d1² / (2 σ_bal²)) + λ exp(-(d1 + d2)² / (2 σ_sep²)), where d1 and d2 are the
    distances to the two nearest instances (Falk et al. 2019).
    """
    balance = 1 - settings.background_weight
    balance_reach_px = _reach_px(balance, settings.balance_sigma_px)
    border_reach_px = _reach_px(settings.border_weight, settings.border_sigma_px)
    box = _surroundings(instances, math.ceil(max(balance_reach_px, border_reach_px)))
    if box is None:
        return
    d1, d2 = two_nearest_distances(
        instances[box], first_reach_px=balance_reach_px, second_reach_px=border_reach_px
    )
    if balance_reach_px:
        weights[box] += _bell(d1, balance, settings.balance_sigma_px)
    if border_reach_px:
        weights[box] += _bell(d1 + d2, settings.border_weight, settings.border_sigma_px)


def _bell(distances_px: NDArray[np.float32], height: float, sigma_px: float) -> NDArray[np.float32]:
    return np.asarray(height * np.exp(-0.5 * np.square(distances_px / sigma_px)), np.float32)


def _reach_px(height: float, sigma_px: float) -> float:
    """Where a bell becomes negligible. 0 if it is turned off."""
    return sigma_px * math.sqrt(2 * math.log(max(1, abs(height) / NEGLIGIBLE_WEIGHT)))


def _surroundings(instances: NDArray[np.int32], margin_px: int) -> tuple[slice, ...] | None:
    """The box around all instances, so that a rare class costs little."""
    box = []
    for axis in range(instances.ndim):
        others = tuple(other for other in range(instances.ndim) if other != axis)
        occupied = np.flatnonzero(instances.any(axis=others))
        if not len(occupied):
            return None
        box.append(slice(max(0, occupied[0] - margin_px), occupied[-1] + margin_px + 1))
    return tuple(box)
