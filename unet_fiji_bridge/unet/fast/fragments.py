"""Cutting the foreground into fragments, tile by tile, and noting how strongly they hold together.

A fragment is all the cells that walk uphill to the same peak of the height map. An object has one or
several, and no fragment crosses the valley between two objects.
"""

import itertools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.unet.fast.affinities import offsets_of, reach_of
from unet_fiji_bridge.unet.tiling import Shape, Tile, shifted, whole

Indices = NDArray[np.intp]
_UNSEEN = -1


class Contacts(NamedTuple):
    """Pairs of fragments, with the sum and the number of the affinities between them."""

    first: Indices
    second: Indices
    total: NDArray[np.float64]
    number: NDArray[np.float64]

    def summed(self) -> "Contacts":
        """Each pair once, and no fragment with itself."""
        low, high = np.minimum(self.first, self.second), np.maximum(self.first, self.second)
        real = (low > 0) & (low != high)
        pairs, index = np.unique((low[real].astype(np.int64) << 32) + high[real], return_inverse=True)
        sums = (np.bincount(index, values[real], len(pairs)) for values in (self.total, self.number))
        return Contacts(pairs >> 32, pairs & 0xFFFFFFFF, *sums)  # type: ignore[arg-type]


class Fragments(NamedTuple):
    cells: NDArray[np.int32]
    """The piece that each cell is in, or 0."""
    fragment_of_piece: Indices
    """Tile borders cut fragments into pieces. A fragment has the number of the piece with its peak."""
    contacts: Contacts


class FragmentFinder:
    """Takes a field's tiles in any order. The fragments do not depend on where their borders are."""

    def __init__(self, shape: Shape) -> None:
        self._reach = reach_of(len(shape))
        # With a rim as wide as the longest offset, flat indices need no bounds checks.
        self._padded = np.zeros(np.add(shape, np.multiply(2, self._reach)), np.int32)
        self._cells = self._padded[shifted(whole(shape), self._reach)]
        self._cells[...] = _UNSEEN
        self._flat = self._padded.ravel()
        self._pieces = 0
        self._exits: list[tuple[Indices, Indices]] = []
        self._contacts: list[Contacts] = []
        self._waiting: list[Contacts] = []

    def add(
        self,
        tile: Tile,
        inside: NDArray[np.bool_],
        height: NDArray[np.float32],
        affinities: NDArray[np.float32],
    ) -> None:
        """All in cells and over the tile's window. `affinities` are logits, with the offsets first."""
        in_window = np.array(inside[tile.kept_in_window].nonzero())
        in_window += np.array([[part.start] for part in tile.kept_in_window])
        corner = [[part.start + rim] for part, rim in zip(tile.window, self._reach, strict=True)]
        at = np.ravel_multi_index(tuple(in_window + corner), self._padded.shape)

        uphill = (
            at + _flat_steps(_neighbours(inside.ndim), self._padded)[_steepest(inside, height, in_window)]
        )
        parents = np.searchsorted(at, uphill).clip(max=max(len(at) - 1, 0))
        leaves = at[parents] != uphill
        parents[leaves] = np.flatnonzero(leaves)
        pieces = self._pieces + np.cumsum(parents == np.arange(len(at)))[roots(parents)]
        self._pieces = int(pieces.max(initial=self._pieces))
        self._cells[tile.kept] = 0
        self._flat[at] = pieces
        self._exits.append((pieces[leaves], uphill[leaves]))

        partners = at[:, None] + _flat_steps(offsets_of(inside.ndim), self._padded)
        others = self._flat[partners]
        cell, offset = np.nonzero((others != 0) & (others != pieces[:, None]))
        logits = affinities[offset, *in_window[:, cell]].astype(np.float64)
        found = Contacts(
            pieces[cell], others[cell, offset], (1 + np.tanh(logits / 2)) / 2, np.ones(len(cell))
        )
        self._contacts.append(found.summed())
        # A partner in a later tile is remembered by its place.
        unseen = found.second == _UNSEEN
        self._waiting.append(Contacts(*(v[unseen] for v in found._replace(second=partners[cell, offset]))))

    def finish(self) -> Fragments:
        parents = np.arange(self._pieces + 1)
        for pieces, uphill in self._exits:
            # Rounding may differ between tiles, so the cell uphill can have turned out background.
            parents[pieces] = np.where(self._flat[uphill] > 0, self._flat[uphill], pieces)
        fragment = roots(parents)
        resolved = [each._replace(second=self._flat[each.second].astype(np.intp)) for each in self._waiting]
        first, second, total, count = map(np.concatenate, zip(*self._contacts, *resolved, strict=True))
        return Fragments(
            self._cells, fragment, Contacts(fragment[first], fragment[second], total, count).summed()
        )


def roots(parents: Indices) -> Indices:
    """Where following `parents` ends. Each round doubles the stride, so the rounds are few."""
    for _ in range(len(parents).bit_length()):
        grandparents = parents[parents]
        if np.array_equal(grandparents, parents):
            break
        parents = grandparents
    return parents


def _steepest(inside: NDArray[np.bool_], height: NDArray[np.float32], cells: Indices) -> Indices:
    """Which of `_neighbours` is the highest. Ties go to the first, so a plateau drains one way."""
    landscape = np.pad(np.where(inside, height, -np.inf), 1, constant_values=-np.inf)
    flat = np.ravel_multi_index(tuple(cells + 1), landscape.shape)
    around = landscape.ravel()[flat[:, None] + _flat_steps(_neighbours(inside.ndim), landscape)]
    return np.asarray(around.argmax(axis=1))


def _neighbours(dims: int) -> tuple[tuple[int, ...], ...]:
    """A cell and those around it. Across slices only the nearest, as the diagonals are far away."""
    steps = itertools.product((-1, 0, 1), repeat=dims)
    return tuple(step for step in steps if not (any(step[:-2]) and any(step[-2:])))


def _flat_steps(offsets: tuple[tuple[int, ...], ...], array: NDArray[np.generic]) -> Indices:
    return np.asarray(np.array(offsets) @ np.cumprod((1, *array.shape[:0:-1]))[::-1])
