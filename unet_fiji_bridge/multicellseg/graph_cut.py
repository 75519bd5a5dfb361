"""From the patches' verdict to a contour at full resolution, by minimum cuts in a band around it."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from unet_fiji_bridge.multicellseg.patches import Grid
from unet_fiji_bridge.multicellseg.planes import Plane, resized

Mask = NDArray[np.bool_]

_STEPS_PER_PATCH = 5
_HALVING_GRADIENT = 0.02
_CHEAPEST_CUT = 0.1
_EVIDENCE_PER_PATCH = 1.0
"""What one unit of log odds is worth over a whole patch, in cuts along one side of it."""
_CAPACITY_UNITS = 200
STRONGEST_LOG_ODDS = 4
# With these weights a cut costs about its length in any direction (Boykov and Kolmogorov 2003).
_NEIGHBOURS = (
    (np.s_[:-1, :], np.s_[1:, :], np.pi / 8),
    (np.s_[:, :-1], np.s_[:, 1:], np.pi / 8),
    (np.s_[:-1, :-1], np.s_[1:, 1:], np.pi / 8 / 2**0.5),
    (np.s_[:-1, 1:], np.s_[1:, :-1], np.pi / 8 / 2**0.5),
)


def refine(log_odds: Plane, gradient: Plane, patch_size_px: int) -> Mask:
    """The background at the resolution of `gradient`, from the patches' (rows, columns) log odds.

    The contour may move by most of a patch. So wide a band is slow to cut, so it is cut in coarse steps
    first, and then again within one step of that.
    """
    step_px = max(round(patch_size_px / _STEPS_PER_PATCH), 1)
    coarse = Grid(gradient.shape, step_px)
    costs = _CHEAPEST_CUT + 1 / (1 + (gradient / _HALVING_GRADIENT) ** 2)
    # Without the patches' pull, the shortest cut would close every wound too narrow to survive the erosion.
    pull = log_odds.clip(-STRONGEST_LOG_ODDS, STRONGEST_LOG_ODDS) * (_EVIDENCE_PER_PATCH / patch_size_px)
    coarse_pull = resized(pull, coarse.shape) * step_px
    rough = cut(coarse_pull > 0, _STEPS_PER_PATCH - 1, coarse.means(costs), coarse_pull)
    return cut(resized(rough, gradient.shape) > 0.5, step_px - 1, costs, resized(pull, gradient.shape))


def cut(inside: Mask, reach_px: int, costs: Plane, pull: Plane) -> Mask:
    """The cheapest mask that differs from `inside` only within `reach_px` of its contour.

    Parting two neighbours costs the mean of their `costs`. Leaving a pixel out costs its `pull`.
    """
    fixed = ndimage.minimum_filter(inside, 2 * reach_px + 1)
    free = ndimage.maximum_filter(inside, 2 * reach_px + 1) & ~fixed
    if not (count := np.count_nonzero(free)):
        return inside
    source, sink, own = count, count + 1, np.arange(count, dtype=np.int32)
    nodes = np.where(fixed, np.int32(source), np.int32(sink))
    nodes[free] = own

    pulls = pull[free]
    links = [(own, np.where(pulls > 0, source, sink), abs(pulls))]
    for first, second, weight in _NEIGHBOURS:
        pairs = (free[first] | free[second]).nonzero()
        mean_costs = (costs[first][pairs] + costs[second][pairs]) / 2
        links.append((nodes[first][pairs], nodes[second][pairs], weight * mean_costs))
    tails, heads, weights = map(np.concatenate, zip(*links, strict=True))
    one_way = sparse.csr_array(
        (
            np.rint(weights * _CAPACITY_UNITS).astype(np.int32),
            (tails.astype(np.int32), heads.astype(np.int32)),
        ),
        shape=(count + 2, count + 2),
    )
    capacities = one_way + one_way.T
    residual = capacities - maximum_flow(capacities, source, sink).flow
    reached = np.zeros(count + 2, bool)
    reached[breadth_first_order(residual > 0, source, return_predecessors=False)] = True
    return reached[nodes]
