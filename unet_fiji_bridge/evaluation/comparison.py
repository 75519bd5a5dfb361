"""How the found objects of one image overlap the true ones. Ignored pixels never count."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations.masks import values_in
from unet_fiji_bridge.annotations.nearness import pairs_within, spacing_px
from unet_fiji_bridge.evaluation.matching import Indices, best_pairs
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import Labels

DEFAULT_MATCH_DISTANCE_PX = 5.0


class Side(NamedTuple):
    """The true or the found things: first the objects, then the points."""

    ids: Indices
    """An object's value in the label image, or a point's index."""
    classes: Indices
    sizes: Indices
    """Pixels outside `ignore`. 0 for points."""
    centres_px: NDArray[np.float64]
    """(N, 4) as frame, z, y, x."""
    counts_if_unmatched: NDArray[np.bool_]
    """False for what lies mostly in an ignored region: nobody knows whether it is wrong."""


class Matches(NamedTuple):
    true: Indices
    found: Indices


@dataclass(frozen=True, eq=False)
class Comparison:
    name: str
    true: Side
    found: Side
    overlapping: Matches
    """Every pair of one class that shares pixels."""
    shared: Indices
    """How many pixels each of those pairs shares."""
    distance_scale: NDArray[np.float64]
    """Turns differences of `centres_px` into pixel widths."""
    by_slice: bool
    """Each slice of an object is an object of its own."""

    @property
    def ious(self) -> NDArray[np.float64]:
        true, found = self.overlapping
        return self.shared / (self.true.sizes[true] + self.found.sizes[found] - self.shared)

    def matches_by_overlap(self, min_iou: float) -> Matches:
        enough = self.ious >= min_iou
        return _one_to_one(self.overlapping.true[enough], self.overlapping.found[enough], self.ious[enough])

    def matches_by_distance(self, max_distance_px: float) -> Matches:
        true_places, found_places = (s.centres_px * self.distance_scale for s in (self.true, self.found))
        true, found, distances = pairs_within(true_places, found_places, max_distance_px)
        known = self.true.counts_if_unmatched[true] | self.found.counts_if_unmatched[found]
        valid = known & (self.true.classes[true] == self.found.classes[found])
        return _one_to_one(true[valid], found[valid], 1 - distances[valid] / max_distance_px)


def compare(image: Image, truth: Labels, found: Labels) -> Comparison:
    """Both must number their classes alike. Unless both are 3D, every slice is judged alone."""
    if found.ignore.any():
        truth = replace(truth, ignore=truth.ignore | found.ignore)
    by_slice = 2 in (truth.dims, found.dims)
    # Only objects' pixels in planes with annotations are looked at from here on.
    annotated = ~truth.ignore.all(axis=(2, 3), keepdims=True)
    flat = np.flatnonzero(((truth.instances | found.instances) > 0) & annotated)
    where = np.unravel_index(flat, truth.instances.shape)
    (true, true_at), (other, found_at) = (
        _side(each, where, truth.ignore, by_slice) for each in (truth, found)
    )

    both = (true_at >= 0) & (found_at >= 0)
    pairs, shared = np.unique(true_at[both] * len(other.ids) + found_at[both], return_counts=True)
    true_of_pair, found_of_pair = np.divmod(pairs, max(len(other.ids), 1))
    alike = true.classes[true_of_pair] == other.classes[found_of_pair]

    scale = spacing_px(image, 2 if by_slice else 3)
    overlapping = Matches(true_of_pair[alike], found_of_pair[alike])
    return Comparison(image.name, true, other, overlapping, shared[alike], scale, by_slice)


def _side(
    labels: Labels, where: tuple[Indices, ...], ignore: NDArray[np.bool_], by_slice: bool
) -> tuple[Side, Indices]:
    """Also returns the object's index at each pixel of `where`, or -1."""
    slices = labels.instances.shape[1]
    values = labels.instances[where].astype(np.intp)
    keys = values * slices + (where[1] if by_slice else 0)
    known = (values > 0) & ~ignore[where]
    present = values_in(keys[known])
    index = np.searchsorted(present, keys[known])
    sizes = np.bincount(index, minlength=len(present))
    centres = np.stack([np.bincount(index, axis[known], len(sizes)) / sizes for axis in where], axis=1)
    hidden = np.sort(keys[(values > 0) & ~known])
    hidden_sizes = np.searchsorted(hidden, present, "right") - np.searchsorted(hidden, present, "left")
    index_at = np.full(len(values), -1)
    index_at[known] = index

    points, ids = labels.points, present // slices
    voxels = points.pixels.clip(0, np.array(ignore.shape[1:]) - 1)
    places = np.column_stack([points.frames, points.positions_px])
    if by_slice:
        places[:, 1] = voxels[:, 0]
    side = Side(
        ids=np.concatenate([ids, np.arange(len(points))]),
        classes=np.concatenate([labels.instance_classes[ids], points.classes]).astype(np.intp),
        sizes=np.concatenate([sizes, np.zeros(len(points), np.intp)]),
        centres_px=np.concatenate([centres, places]),
        counts_if_unmatched=np.concatenate([sizes >= hidden_sizes, ~ignore[points.frames, *voxels.T]]),
    )
    return side, index_at


def _one_to_one(true: Indices, found: Indices, quality: NDArray[np.float64]) -> Matches:
    chosen = best_pairs(true, found, quality)
    return Matches(true[chosen], found[chosen])
