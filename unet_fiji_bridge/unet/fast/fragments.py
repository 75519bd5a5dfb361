"""Cutting the foreground into fragments, and noting how strongly they hold together.

A fragment is all the cells that walk uphill to the same peak of the height map. An object has one or
several, and no fragment crosses the valley between two objects. Each tile is cut alone, into pieces.
Linking them to their neighbours' gives fragments that do not depend on where the borders were.
"""

import itertools
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from unet_fiji_bridge.unet.fast.affinities import offsets_of, reach_of
from unet_fiji_bridge.unet.tiling import Tile
from unet_fiji_bridge.values.boxes import Box, Shape, shape_of, shifted, whole

Indices = NDArray[np.signedinteger[Any]]
_UNSEEN = -1
# Apple's GPUs take work from one thread only.
_ONE_AT_A_TIME = threading.Lock()


class Contacts(NamedTuple):
    """Pairs of fragments, with the sum and the number of the affinities between them."""

    first: Indices
    second: Indices
    total: NDArray[np.float64]
    number: NDArray[np.float64]

    @classmethod
    def joined(cls, parts: Sequence["Contacts"]) -> "Contacts":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def summed(self) -> "Contacts":
        """Each pair once, and no fragment with itself."""
        low, high = np.minimum(self.first, self.second), np.maximum(self.first, self.second)
        real = (low > 0) & (low != high)
        pairs, index = np.unique((low[real].astype(np.int64) << 32) + high[real], return_inverse=True)
        sums = (np.bincount(index, values[real], len(pairs)) for values in (self.total, self.number))
        return Contacts(pairs >> 32, pairs & 0xFFFFFFFF, *sums)  # type: ignore[arg-type]


class Borders(NamedTuple):
    """What a tile knows of its pieces. A place is a flat index into `with_rim` of its kept part."""

    leaving: NDArray[np.int32]
    """The pieces that walk out of the tile."""
    exits: Indices
    """The place that each of them walks to."""
    pairs: NDArray[np.int32]
    """(2, N): the pieces in contact within the tile."""
    pair_sums: NDArray[np.float64]
    """(2, N): the sum and the number of their affinities."""
    reaching: NDArray[np.int32]
    """(2, N): for each affinity across the border, the piece and the place."""
    affinities: NDArray[np.float64]


class Links(NamedTuple):
    """`Borders` with the field's own numbers for the pieces on both sides."""

    leaving: Indices
    entered: Indices
    contacts: Contacts


class Fragments(NamedTuple):
    fragment_of_piece: Indices
    """A fragment has the number of the piece with its peak."""
    contacts: Contacts

    @classmethod
    def of(cls, links: Sequence[Links], piece_count: int) -> "Fragments":
        parents = np.arange(piece_count + 1)
        for leaving, entered, _ in links:
            # Rounding may differ between tiles, so the cell uphill can have turned out background.
            parents[leaving] = np.where(entered > 0, entered, leaving)
        fragment = roots(parents)
        first, second, total, number = Contacts.joined([each.contacts for each in links])
        return cls(fragment, Contacts(fragment[first], fragment[second], total, number).summed())


def cut(
    tile: Tile, inside: NDArray[np.bool_], height: NDArray[np.float32], affinities: Tensor
) -> tuple[NDArray[np.int32], Borders]:
    """The piece of each kept cell, from 1. All is in cells, and the maps are over the tile's window.

    `affinities` are logits, with the offsets first. Only the few between pieces leave their device.
    """
    dims, shape = inside.ndim, shape_of(with_rim(tile.kept))
    # With a rim as wide as the longest offset, flat indices need no bounds checks.
    cells, kept = np.zeros(shape, np.int32), shifted(whole(shape_of(tile.kept)), reach_of(dims))
    cells[kept] = inside[tile.kept_in_window]
    at = np.flatnonzero(cells.astype(bool))
    in_window = np.array(np.unravel_index(at, shape))
    in_window += [[own.start - here.start] for own, here in zip(tile.kept_in_window, kept, strict=True)]

    flat = cells.ravel()
    cells[...], cells[kept] = _UNSEEN, 0
    flat[at] = own = np.arange(len(at))
    uphill = at + _flat_steps(_neighbours(dims), shape)[_steepest(inside, height, in_window)]
    leaves = flat[uphill] == _UNSEEN
    parents = np.where(leaves, own, flat[uphill])
    flat[at] = pieces = np.cumsum(parents == own, dtype=np.int32)[roots(parents)]

    steps = _flat_steps(offsets_of(dims), shape)
    others = np.array([flat.take(at + step) for step in steps])
    between = np.flatnonzero((others != 0) & (others != pieces))
    offset, cell = np.divmod(between, max(len(at), 1))
    logits = _gathered(affinities, offset, in_window, cell).astype(np.float64)
    found = Contacts(pieces[cell], others.take(between), (1 + np.tanh(logits / 2)) / 2, np.ones(len(cell)))
    within, across = found.summed(), np.flatnonzero(found.second == _UNSEEN)
    return cells[kept], Borders(
        pieces[leaves],
        uphill[leaves],
        np.array(within[:2], np.int32),
        np.array(within[2:], np.float64),
        np.array([found.first[across], at[cell[across]] + steps[offset[across]]], np.int32),
        found.total[across],
    )


def link(kept: Box, borders: Borders, offset: int, pieces_in: Callable[[Box], NDArray[np.int32]]) -> Links:
    """In the field, the tile's pieces count on from `offset`. `pieces_in` gives those of any box."""
    around = pieces_in(with_rim(kept)).ravel()
    (first, second), (total, number), (piece, place) = borders.pairs, borders.pair_sums, borders.reaching
    within = Contacts(first + offset, second + offset, total, number)
    across = Contacts(piece + offset, around[place], borders.affinities, np.ones(len(piece))).summed()
    leaving, entered = borders.leaving.astype(np.intp) + offset, around[borders.exits].astype(np.intp)
    return Links(leaving, entered, Contacts.joined([within, across]))


def with_rim(box: Box) -> Box:
    return tuple(slice(p.start - r, p.stop + r) for p, r in zip(box, reach_of(len(box)), strict=True))


def roots(parents: Indices) -> Indices:
    """Where following `parents` ends. Each round doubles the stride, so the rounds are few."""
    for _ in range(len(parents).bit_length()):
        grandparents = parents[parents]
        if np.array_equal(grandparents, parents):
            break
        parents = grandparents
    return parents


def _gathered(maps: Tensor, channel: Indices, places: Indices, which: Indices) -> NDArray[np.float32]:
    """`maps[channel, *places[:, which]]` through one index into their memory, whatever its layout."""
    strides = np.array(maps.stride())
    index = channel * strides[0] + (places * strides[1:, np.newaxis]).sum(axis=0)[which]
    flat = maps.as_strided((1 + int(np.subtract(maps.shape, 1) @ strides),), (1,))
    with _ONE_AT_A_TIME:
        return flat.index_select(0, torch.from_numpy(index).to(maps.device)).cpu().numpy()


def _steepest(inside: NDArray[np.bool_], height: NDArray[np.float32], cells: Indices) -> Indices:
    """Which of `_neighbours` is the highest. Ties go to the first, so a plateau drains one way."""
    landscape = np.full(np.add(inside.shape, 2), -np.inf, np.float32)
    np.copyto(landscape[(slice(1, -1),) * inside.ndim], height, where=inside)
    flat = np.ravel_multi_index(tuple(cells + 1), landscape.shape)
    around = landscape.take(flat[:, None] + _flat_steps(_neighbours(inside.ndim), landscape.shape))
    return np.asarray(around.argmax(axis=1))


def _neighbours(dims: int) -> tuple[tuple[int, ...], ...]:
    """A cell and those around it. Across slices only the nearest, as the diagonals are far away."""
    steps = itertools.product((-1, 0, 1), repeat=dims)
    return tuple(step for step in steps if not (any(step[:-2]) and any(step[-2:])))


def _flat_steps(offsets: tuple[tuple[int, ...], ...], shape: Shape) -> Indices:
    return np.asarray(np.array(offsets) @ np.cumprod((1, *shape[:0:-1]))[::-1])
