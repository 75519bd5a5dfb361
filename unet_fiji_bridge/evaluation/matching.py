"""Pairing true objects with found ones, one to one."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

Indices = NDArray[np.intp]


def best_pairs(true: Indices, found: Indices, quality: NDArray[np.float64]) -> Indices:
    """Choose among the candidate pairs (true[i], found[i]): as many as possible, and then the best.

    `quality` is from 0 to 1. Returns the chosen i.
    """
    if not len(true):
        return np.zeros(0, np.intp)
    nodes = true.max() + found.max() + 2
    graph = sparse.coo_array((np.ones(len(true)), (true, found + true.max() + 1)), shape=(nodes, nodes))
    group = connected_components(graph, directed=False)[1][true]
    contested = np.bincount(group)[group] > 1
    chosen = [np.flatnonzero(~contested)]
    # Solving each tangle of rivals alone keeps the work in proportion to the number of objects.
    rivals = np.flatnonzero(contested)[np.argsort(group[contested], kind="stable")]
    for tangle in np.split(rivals, np.flatnonzero(np.diff(group[rivals])) + 1) if len(rivals) else []:
        rows, columns = (np.unique(side[tangle], return_inverse=True)[1] for side in (true, found))
        candidate = np.full((rows.max() + 1, columns.max() + 1), -1)
        candidate[rows, columns] = tangle
        gain = np.where(candidate >= 0, len(tangle) + quality[candidate], 0)
        assigned = candidate[linear_sum_assignment(gain, maximize=True)]
        chosen.append(assigned[assigned >= 0])
    return np.concatenate(chosen)
