"""Joining fragments into objects by average linkage."""

import heapq
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.unet.fast.fragments import Contacts, Fragments, Indices, roots

_CONTACTS_AT_ONCE = 2**14


def merge(fragments: Fragments, min_affinity: float) -> NDArray[np.int32]:
    """The object of each piece, from 1. The pair with the highest mean affinity always joins first."""
    fragment_of_piece, contacts = fragments
    # A mean is strong only if one of its parts is, so no object reaches beyond a group of strong contacts.
    strong = contacts.total / contacts.number > min_affinity
    group = _groups(contacts.first[strong], contacts.second[strong], len(fragment_of_piece))
    within = group[contacts.first] == group[contacts.second]
    # A group without a weak contact becomes one object in any order. That settles most of them.
    in_doubt = np.zeros(len(group), bool)
    in_doubt[group[contacts.first[within & ~strong]]] = True
    parents = np.where(in_doubt[group], np.arange(len(group)), group)

    doubtful = np.flatnonzero(within & in_doubt[group[contacts.first]])
    for batch in _whole_groups(doubtful, group[contacts.first[doubtful]]):
        _link(Contacts(*(column[batch] for column in contacts)), min_affinity, parents)  # type: ignore[arg-type]
    return np.unique(roots(parents)[fragment_of_piece], return_inverse=True)[1].astype(np.int32)


def _groups(first: Indices, second: Indices, count: int) -> Indices:
    """For each node of a graph, the lowest that it is connected to. SciPy's takes longer to import."""
    group = np.arange(count)
    while len(first):
        np.minimum.at(group, np.maximum(first, second), np.minimum(first, second))
        group = roots(group)
        apart = group[first] != group[second]
        first, second = group[first[apart]], group[second[apart]]
    return group


def _whole_groups(items: Indices, groups: Indices) -> Iterator[Indices]:
    order = np.argsort(groups, kind="stable")
    ascending = groups[order]
    yield from np.split(items[order], np.searchsorted(ascending, ascending[::_CONTACTS_AT_ONCE])[1:])


def _link(contacts: Contacts, min_affinity: float, parents: Indices) -> None:
    links: dict[int, dict[int, tuple[float, float]]] = defaultdict(dict)
    queue = []
    for a, b, total, count in zip(*(column.tolist() for column in contacts), strict=True):
        links[a][b] = links[b][a] = (total, count)
        if total / count > min_affinity:
            queue.append((-total / count, a, b))
    heapq.heapify(queue)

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
