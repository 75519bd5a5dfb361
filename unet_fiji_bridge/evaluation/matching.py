"""Pairing true objects with found ones, one to one."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components, maximum_bipartite_matching

Indices = NDArray[np.intp]

_LARGEST_TABLE = 2000 * 2000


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
        chosen.append(tangle[_are_assigned(rows, columns, quality[tangle])])
    return np.concatenate(chosen)


def _are_assigned(rows: Indices, columns: Indices, quality: NDArray[np.float64]) -> NDArray[np.bool_]:
    # One more pair must outweigh any gain in quality.
    gains = sparse.csr_array((len(rows) + quality, (rows.astype(np.int32), columns.astype(np.int32))))
    if gains.shape[0] * gains.shape[1] > _LARGEST_TABLE:
        # A long distance can chain all the points of an image. This finds as many pairs, in little memory.
        partner = maximum_bipartite_matching(gains, perm_type="column")
    else:
        partner = np.full(gains.shape[0], -1)
        assigned_rows, assigned_columns = linear_sum_assignment(gains.toarray(), maximize=True)
        partner[assigned_rows] = assigned_columns
    return np.asarray(partner[rows] == columns)
