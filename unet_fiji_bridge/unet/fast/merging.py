"""Joining fragments into objects by average linkage."""

import heapq
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.unet.fast.fragments import Fragments, roots


def merge(fragments: Fragments, min_affinity: float) -> NDArray[np.int32]:
    """The object of each piece, from 1. The pair with the highest mean affinity always joins first."""
    links: dict[int, dict[int, tuple[float, float]]] = defaultdict(dict)
    queue = []
    for a, b, total, count in zip(*(column.tolist() for column in fragments.contacts), strict=True):
        links[a][b] = links[b][a] = (total, count)
        if total / count > min_affinity:
            queue.append((-total / count, a, b))
    heapq.heapify(queue)

    parents = fragments.fragment_of_piece.copy()
    while queue:
        priority, a, b = heapq.heappop(queue)
        link = links[a].get(b)
        if link is None or link[0] / link[1] != -priority:
            continue  # an earlier merge has changed this pair
        keeper, joiner = (a, b) if len(links[a]) >= len(links[b]) else (b, a)
        parents[joiner] = keeper
        for other, (total, count) in links.pop(joiner).items():
            del links[other][joiner]
            if other != keeper:
                old_total, old_count = links[keeper].get(other, (0, 0))
                total, count = total + old_total, count + old_count
                links[keeper][other] = links[other][keeper] = (total, count)
                if total / count > min_affinity:
                    heapq.heappush(queue, (-total / count, keeper, other))
    return np.unique(roots(parents), return_inverse=True)[1].astype(np.int32)
