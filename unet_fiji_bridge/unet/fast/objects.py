"""Decoding a field's network outputs into objects.

1. `shelve_tile` cuts one tile's outputs into pieces, and needs no other tile.
2. Each tile's pieces are linked to those of its neighbours.
3. All links are merged into objects. Only this small step sees the whole field.
4. Each block of the image is rendered into runs.

Small and large images take the same steps. They differ in the shelf, and in who runs steps 1, 2 and 4.
"""

import math
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.shelves import MemoryShelf, Shelf
from unet_fiji_bridge.unet.fast.cells import cell_shape, cell_tile, cells_in_field
from unet_fiji_bridge.unet.fast.fragments import Borders, Fragments, Links, cut, link
from unet_fiji_bridge.unet.fast.merging import merge
from unet_fiji_bridge.unet.fast.network import Outputs
from unet_fiji_bridge.unet.fast.rendering import render
from unet_fiji_bridge.unet.fields import Field
from unet_fiji_bridge.unet.patchwork import Patchwork, bounds_of, box_of
from unet_fiji_bridge.unet.resampling import resample
from unet_fiji_bridge.unet.threads import Map, in_threads
from unet_fiji_bridge.unet.tiling import Tile, blocks, coarsened, last_axes, refined
from unet_fiji_bridge.values.boxes import Box, Shape, overlap, relative, shape_of, shifted
from unet_fiji_bridge.values.labelling import Labelling
from unet_fiji_bridge.values.lazy import lazy_array
from unet_fiji_bridge.values.runs import Runs

_BLOCK_PIXELS = 2**20
_CELLS_CUT_AT_ONCE = 2**19


class Shelved(NamedTuple):
    """Tiles whose maps and pieces are on a shelf, with one row for each."""

    records: NDArray[np.int64]
    """Drawn by chance, so that a tile that is computed twice never changes under a reader."""
    bounds: NDArray[np.int64]
    """Of the kept parts, in model pixels."""
    piece_counts: NDArray[np.int64]

    @classmethod
    def joined(cls, parts: Iterable["Shelved"]) -> "Shelved":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def shelve_tile(tile: Tile, outputs: Outputs, shape: Shape, shelf: Shelf) -> Shelved:
    """A large tile is shelved as several, which keeps memory low and lets threads share the work."""
    logits, in_cells, cell = outputs.foreground[0, 0], cell_tile(tile), cell_shape(len(shape))
    rows = (logits[..., ::2, :] > 0) | (logits[..., 1::2, :] > 0)
    inside = (rows[..., ::2] | rows[..., 1::2]).cpu().numpy() & cells_in_field(tile, shape)
    height, foreground = (
        outputs.height[0, 0].cpu().numpy(),
        logits[tile.kept_in_window].sigmoid().cpu().numpy(),
    )
    shares = None
    if outputs.classes.shape[1] > 1:
        shares = outputs.classes[0][last_axes(in_cells.kept_in_window)].softmax(dim=0).cpu().numpy()

    def shelve(block: Box) -> Shelved:
        kept = shifted(block, [part.start for part in in_cells.kept])
        window = overlap(tuple(slice(part.start - 1, part.stop + 1) for part in kept), in_cells.window)
        seen, pixels = relative(window, in_cells.window), overlap(refined(kept, cell), tile.kept)
        pieces, borders = cut(
            Tile(window, kept), inside[seen], height[seen], outputs.affinities[0][last_axes(seen)]
        )
        arrays = {"foreground": foreground[relative(pixels, tile.kept)], "pieces": pieces}
        if shares is not None:
            arrays["classes"] = own = shares[:, *block]
            arrays["votes"] = np.array([np.bincount(pieces.ravel(), each.ravel())[1:] for each in own])
        shelf.put(str(record := secrets.randbits(63)), arrays | borders._asdict())
        return Shelved(np.array([record]), bounds_of(pixels)[np.newaxis], np.array([pieces.max()]))

    return Shelved.joined(in_threads(shelve, blocks(shape_of(in_cells.kept), _CELLS_CUT_AT_ONCE)))


@dataclass(frozen=True)
class _Maps:
    """A field's shelved tiles, read as whole maps."""

    shape: Shape
    class_count: int
    foreground: Patchwork
    """The probability at each model pixel."""
    pieces: Patchwork
    classes: Patchwork
    """(classes, cells...): the probability of each class, given that there is an object."""

    @classmethod
    def of(cls, tiles: Shelved, shelf: Shelf, shape: Shape, class_count: int) -> "_Maps":
        names = [str(record) for record in tiles.records]
        in_cells = -(-tiles.bounds // np.array(cell_shape(len(shape)))[:, np.newaxis])
        offsets = (tiles.piece_counts.cumsum() - tiles.piece_counts).astype(np.int32)
        return cls(
            shape,
            class_count,
            Patchwork(shelf, "foreground", np.float32, names, tiles.bounds),
            Patchwork(shelf, "pieces", np.int32, names, in_cells, offsets),
            Patchwork(shelf, "classes", np.float32, names, in_cells),
        )

    def linked(self, index: int) -> tuple[Links, NDArray[np.float64] | None]:
        """With each piece's votes for each class."""
        pieces, with_votes = self.pieces, self.class_count > 1
        assert pieces.offsets is not None
        arrays = pieces.shelf.get(pieces.names[index], [*Borders._fields, *["votes"] * with_votes])
        borders = Borders(*(arrays[name] for name in Borders._fields))
        return link(box_of(pieces.bounds[index]), borders, int(pieces.offsets[index]), pieces), arrays.get(
            "votes"
        )

    def rendered(
        self, object_of_piece: NDArray[np.int32], field: Field, grid: Shape, box: Box
    ) -> tuple[Runs, NDArray[np.float32]]:
        """The runs in a box of the image, and the sum of the probability over each."""
        shape = grid[-len(box) :]
        probability = resample(lazy_array(self.foreground, self.shape, np.float32), shape, box)
        extent = np.divide(self.shape, cell_shape(len(box))).tolist()
        labels = render(
            lambda cells: object_of_piece.take(self.pieces(cells)), extent, probability > 0.5, shape, box
        )
        runs = Runs.of(labels)
        return runs.placed(field.on_grid(box), grid), runs.totals(probability, np.float32)

    def probabilities(self, box: Box) -> NDArray[np.float32]:
        """A box of (classes, [Z,] Y, X) on the model's grid."""
        classes, *pixels = box
        foreground = self.foreground(tuple(pixels))[np.newaxis]
        if self.class_count == 1:
            return foreground
        cell = cell_shape(len(pixels))
        cells = coarsened(tuple(pixels), cell)
        covered = refined(cells, cell)
        shares = self.classes((classes, *cells)).repeat(2, axis=-1).repeat(2, axis=-2)
        return np.asarray(shares[:, *relative(tuple(pixels), covered)] * foreground)


@dataclass(frozen=True)
class ObjectMaps:
    """What is kept of a field's tiles: all that no threshold has touched."""

    maps: _Maps
    fragments: Fragments
    votes: NDArray[np.float64] | None
    """(classes, pieces), if there are several classes."""

    @classmethod
    def collect(cls, tiles: Iterable[tuple[Tile, Outputs]], shape: Shape, class_count: int) -> "ObjectMaps":
        shelf = MemoryShelf()
        return cls.link([shelve_tile(*each, shape, shelf) for each in tiles], shelf, shape, class_count)

    @classmethod
    def link(
        cls, shelved: Sequence[Shelved], shelf: Shelf, shape: Shape, class_count: int, each: Map = in_threads
    ) -> "ObjectMaps":
        tiles = Shelved.joined(shelved)
        maps = _Maps.of(tiles, shelf, shape, class_count)
        links, votes = zip(*each(maps.linked, range(len(tiles.records))), strict=True)
        fragments = Fragments.of(links, int(tiles.piece_counts.sum()))
        return cls(maps, fragments, np.hstack(votes) if class_count > 1 else None)

    def objects(self, min_affinity: float, field: Field, grid: Shape, each: Map = in_threads) -> Labelling:
        """On the (T, Z, Y, X) `grid`, where some may be empty. Their confidence is their mean probability."""
        object_of_piece = merge(self.fragments, min_affinity)
        count = int(object_of_piece.max()) + 1
        # The block must be small on the model's grid too.
        shape = grid[-len(self.maps.shape) :]
        block_pixels = int(_BLOCK_PIXELS * min(4 * math.prod(shape) / math.prod(self.maps.shape), 1))
        parts, totals, sizes = [], np.zeros(count), np.zeros(count)
        for runs, sums in each(
            partial(self.maps.rendered, object_of_piece, field, grid), blocks(shape, block_pixels)
        ):
            parts.append(runs)
            np.add.at(totals, runs.ids, sums.astype(float))
            np.add.at(sizes, runs.ids, runs.lengths.astype(float))
        runs = Runs.joined(parts)
        parts.clear()
        classes = self._likeliest_classes(object_of_piece, count)
        return Labelling(grid, runs.ascending(), classes[1:], (totals / sizes.clip(1))[1:])

    def probabilities(self, shape: Shape) -> NDArray[np.float32]:
        """(classes, [Z,] Y, X) on the image's grid. They are computed for the boxes that are read."""
        maps = self.maps
        on_model_grid = lazy_array(maps.probabilities, (maps.class_count, *maps.shape), np.float32)
        return lazy_array(partial(_resampled, on_model_grid, shape), (maps.class_count, *shape), np.float32)

    def _likeliest_classes(self, object_of_piece: NDArray[np.int32], count: int) -> NDArray[np.int32]:
        if self.votes is None:
            return np.ones(count, np.int32)
        votes = [np.bincount(object_of_piece[1:], each, count) for each in self.votes]
        return np.asarray(np.argmax(votes, axis=0) + 1, np.int32)


def _resampled(maps: NDArray[Any], shape: Shape, box: Box) -> NDArray[np.float32]:
    return resample(maps[box[0]], shape, box[1:])
