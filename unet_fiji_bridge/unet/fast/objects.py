"""Decoding a field's network outputs into objects."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unet_fiji_bridge.unet.fast.cells import cell_grid, cell_shape, cell_tile, cells_in_field, cells_of
from unet_fiji_bridge.unet.fast.fragments import FragmentFinder, Fragments
from unet_fiji_bridge.unet.fast.merging import merge
from unet_fiji_bridge.unet.fast.network import Outputs
from unet_fiji_bridge.unet.fast.rendering import render
from unet_fiji_bridge.unet.fields import Field
from unet_fiji_bridge.unet.resampling import resample
from unet_fiji_bridge.unet.tiling import Shape, Tile, blocks, whole
from unet_fiji_bridge.values.objects import FoundObject

_BLOCK_PIXELS = 2**19


@dataclass(frozen=True)
class ObjectMaps:
    """What is kept of a field's tiles: all that no threshold has touched."""

    foreground: NDArray[np.float32]
    """The probability at each model pixel."""
    classes: NDArray[np.float32]
    """(classes, cells...): the probability of each class, given that there is an object."""
    fragments: Fragments

    @classmethod
    def collect(cls, tiles: Iterable[tuple[Tile, Outputs]], shape: Shape, class_count: int) -> "ObjectMaps":
        foreground, classes = (
            np.empty(shape, np.float32),
            np.ones((class_count, *cell_grid(shape)), np.float32),
        )
        finder = FragmentFinder(cell_grid(shape))
        for tile, outputs in tiles:
            logits, in_cells = outputs.foreground[0, 0], cell_tile(tile)
            foreground[tile.kept] = logits[tile.kept_in_window].sigmoid().cpu().numpy()
            if class_count > 1:
                shares = outputs.classes[0].softmax(dim=0).cpu().numpy()
                classes[:, *in_cells.kept] = shares[:, *in_cells.kept_in_window]
            inside = cells_of(logits > 0).any(dim=-1).cpu().numpy() & cells_in_field(tile, shape)
            finder.add(
                in_cells, inside, outputs.height[0, 0].cpu().numpy(), outputs.affinities[0].cpu().numpy()
            )
        return cls(foreground, classes, finder.finish())

    def objects(self, min_affinity: float, field: Field, shape: Shape) -> list[FoundObject]:
        """On the image's grid of `shape`, in reading order. Their confidence is their mean probability."""
        cells = merge(self.fragments, min_affinity)[self.fragments.cells]
        count = int(cells.max()) + 1
        extent = np.divide(self.foreground.shape, cell_shape(len(shape))).tolist()
        labels, totals, sizes = np.empty(shape, np.int32), np.zeros(count), np.zeros(count)
        for box in blocks(shape, _BLOCK_PIXELS):
            probability = resample(self.foreground, shape, box)
            inside = probability > 0.5
            labels[box] = block = render(cells, extent, inside, shape, box)
            owners = block[inside]
            totals += np.bincount(owners, probability[inside], count)
            sizes += np.bincount(owners, minlength=count)

        confidences, classes = (totals / sizes.clip(1)).tolist(), self._likeliest_classes(cells, count)
        volume = labels.reshape(-1, *shape[-2:])
        found = [
            FoundObject(
                field.frame,
                (field.first_slice + box[0].start, box[1].start, box[2].start),
                volume[box] == value,
                classes[value],
                confidences[value],
            )
            for value, box in enumerate(ndimage.find_objects(volume), 1)
            if box is not None
        ]
        return sorted(found, key=lambda each: (each.corner_px, each.mask.shape))

    def probabilities(self, shape: Shape) -> NDArray[np.float32]:
        """(classes, [Z,] Y, X) on the image's grid."""
        per_pixel = self.classes.repeat(2, axis=-1).repeat(2, axis=-2)[:, *whole(self.foreground.shape)]
        return resample(per_pixel * self.foreground, shape)

    def _likeliest_classes(self, cells: NDArray[np.int32], count: int) -> list[int]:
        if len(self.classes) == 1:
            return [1] * count
        votes = [np.bincount(cells.ravel(), shares.ravel(), count) for shares in self.classes]
        return [int(index) + 1 for index in np.argmax(votes, axis=0)]
