"""How far a network's outputs are from the targets. Unknown pixels never count."""

import torch
import torch.nn.functional as F
from torch import Tensor

from unet_fiji_bridge.unet.fast.affinities import partners
from unet_fiji_bridge.unet.fast.cells import cells_of
from unet_fiji_bridge.unet.fast.network import Outputs
from unet_fiji_bridge.unet.fast.sources import ObjectTable
from unet_fiji_bridge.unet.fast.targets import FIRST_OBJECT, UNKNOWN

_HEIGHT_WEIGHT = 8
_AFFINITY_WEIGHT = 4
_SPLIT_WEIGHT = 3
_SIDE_WEIGHT = 0.1
# Keeps a batch with hardly any foreground from swamping the others.
_MIN_FOREGROUND_CELLS = 125


def object_loss(outputs: Outputs, maps: Tensor, ids: Tensor, table: ObjectTable) -> Tensor:
    """Per cell of foreground, so that rare foreground trains as well as plentiful."""
    foreground, height = maps[:, :1], maps[:, 1:]
    cell_ids = cells_of(ids).amax(dim=-1)
    weights = table.weights[cell_ids.long()]
    on_objects = weights * (cell_ids >= FIRST_OBJECT)

    total = _cross_entropy(outputs.foreground, foreground, table.weights[ids.long()]) / 4
    height_errors = (outputs.height - cells_of(height).mean(dim=-1)).square()
    total += _HEIGHT_WEIGHT * (height_errors * (on_objects + _SIDE_WEIGHT * weights)).sum()
    same, pair_weights = _pairs(cell_ids)
    total += (
        _AFFINITY_WEIGHT / same.shape[1] * _cross_entropy(outputs.affinities, same, pair_weights * on_objects)
    )
    if outputs.classes.shape[1] > 1:
        classes = (table.classes[cell_ids[:, 0].long()] - 1).clamp(min=0)
        total += (F.cross_entropy(outputs.classes, classes, reduction="none") * on_objects[:, 0]).sum()
    return total / (on_objects.sum() + _MIN_FOREGROUND_CELLS)


def point_loss(outputs: Outputs, maps: Tensor, ids: Tensor, table: ObjectTable) -> Tensor:
    bumps = cells_of(maps).mean(dim=-1)
    known = (cells_of(ids).amin(dim=-1) != UNKNOWN).float()
    # Less the bumps' own entropy, so that a perfect answer has no loss.
    excess = _cross_entropy(outputs.classes, bumps, known) - _cross_entropy(bumps.logit(1e-6), bumps, known)
    return excess / ((bumps * known).sum() + _MIN_FOREGROUND_CELLS / 4)


def _pairs(cell_ids: Tensor) -> tuple[Tensor, Tensor]:
    """For each cell and offset: whether the partner is in the same object, and how much that matters."""
    others = partners(cell_ids, UNKNOWN)
    same = (others == cell_ids).float()
    # Decoding asks only about pairs of foreground, and among those, splits are the rare ones.
    weights = torch.where(
        others >= FIRST_OBJECT, _SPLIT_WEIGHT - (_SPLIT_WEIGHT - 1) * same, (others > UNKNOWN) * _SIDE_WEIGHT
    )
    return same, weights


def _cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, targets, weights, reduction="sum")
