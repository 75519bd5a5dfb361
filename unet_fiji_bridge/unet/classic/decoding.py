"""From scores on the model's grid to objects or points on the image's."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special
from skimage import measure

from unet_fiji_bridge.unet.classic.rescaling import Rescaling
from unet_fiji_bridge.unet.fields import Field
from unet_fiji_bridge.unet.threads import in_threads
from unet_fiji_bridge.unet.tiling import Box, blocks
from unet_fiji_bridge.values.objects import FoundObject

_BLOCK_PIXELS = 2**19


class FoundPoint(NamedTuple):
    frame: int
    position_px: tuple[float, ...]
    """(z, y, x)"""
    class_index: int
    confidence: float


class Candidate(NamedTuple):
    found: FoundObject | FoundPoint
    size_px: float
    """In the image's pixels or voxels."""


@dataclass(frozen=True, eq=False)
class Components:
    """The 4- or 6-connected pieces of each class. The tables are indexed by label, so row 0 means nothing."""

    scores: NDArray[np.float32]
    labels: NDArray[np.int32]
    classes: NDArray[np.int32]
    sizes_px: NDArray[np.float64]
    confidences: NDArray[np.float64]
    """The mean probability of the piece's class."""
    centres_px: NDArray[np.float64]
    """Weighted by that probability."""

    @classmethod
    def of(cls, scores: NDArray[np.float32]) -> Self:
        shape = scores.shape[1:]
        class_map = np.empty(shape, np.min_scalar_type(len(scores)))

        def classify(box: Box) -> None:
            class_map[box] = scores[:, *box].argmax(axis=0)

        def sum_up(box: Box) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
            inside = labels[box].nonzero()
            present, owners = np.unique(labels[box][inside], return_inverse=True)
            probability = special.softmax([logits[box][inside] for logits in scores], 0).max(0)
            moments = [probability * (at + part.start) for at, part in zip(inside, box, strict=True)]
            return present, np.array(
                [np.bincount(owners, values) for values in (None, probability, *moments)], float
            )

        boxes = blocks(shape, _BLOCK_PIXELS)
        list(in_threads(classify, boxes))
        labels, classes = connected_pieces(class_map)
        sums = np.zeros((2 + len(shape), len(classes)))
        for present, part in in_threads(sum_up, boxes):
            sums[:, present] += part
        sums[:, 0] = 1
        return cls(scores, labels, classes, sums[0], sums[1] / sums[0], (sums[2:] / sums[1]).T)

    def points(self, field: Field, rescaling: Rescaling) -> list[Candidate]:
        """By class, and then in reading order."""
        positions = (self.centres_px / rescaling.factors).clip(max=np.subtract(rescaling.image_shape, 1))
        sizes_px = self.sizes_px / math.prod(rescaling.factors)
        return [
            Candidate(
                FoundPoint(field.frame, (field.first_slice, *positions[label])[-3:], *self._kind(label)),
                sizes_px[label],
            )
            for label in np.argsort(self.classes, kind="stable")[1:]
        ]

    def objects(self, field: Field, rescaling: Rescaling) -> list[Candidate]:
        volume = self._on_image_grid(rescaling).reshape(-1, *rescaling.image_shape[-2:])
        candidates = []
        for label, box in enumerate(ndimage.find_objects(volume), 1):
            if box is not None:
                corner, mask = (
                    (field.first_slice + box[0].start, box[1].start, box[2].start),
                    volume[box] == label,
                )
                found = FoundObject(field.frame, corner, mask, *self._kind(label))
                candidates.append(Candidate(found, int(mask.sum())))
        return candidates

    def _kind(self, label: int) -> tuple[int, float]:
        return int(self.classes[label]), float(self.confidences[label])

    def _on_image_grid(self, rescaling: Rescaling) -> NDArray[np.int32]:
        """Outlines follow the interpolated scores. Identities do not, as a coarser grid can miss a ridge."""
        if set(rescaling.factors) == {1}:
            return self.labels
        owners = ndimage.maximum_filter(self.labels, 3)
        np.copyto(owners, self.labels, where=self.labels > 0)
        labels = np.empty(rescaling.image_shape, np.int32)
        for box in blocks(rescaling.image_shape, _BLOCK_PIXELS):
            foreground = rescaling.linear_back(self.scores, box).argmax(axis=0) > 0
            labels[box] = rescaling.nearest_back(owners, box) * foreground
        return labels


def connected_pieces(class_map: NDArray[np.integer]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """A label image, and the class of each label."""
    if class_map.max() <= 1:
        # Several times faster than the general way, and in half the memory.
        labels, count = ndimage.label(class_map)
        return labels, np.arange(count + 1, dtype=np.int32).clip(max=1)
    labels, count = measure.label(class_map, connectivity=1, return_num=True)
    classes = np.zeros(count + 1, np.int32)
    classes[labels] = class_map
    return labels.astype(np.int32, copy=False), classes


def fill_probabilities(out: NDArray[np.float32], scores: NDArray[np.float32], rescaling: Rescaling) -> None:
    """`out` is (classes without the background, [Z,] Y, X) on the image's grid."""
    for box in blocks(rescaling.image_shape, _BLOCK_PIXELS):
        out[:, *box] = special.softmax(rescaling.linear_back(scores, box), axis=0)[1:]
