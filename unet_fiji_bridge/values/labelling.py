"""All the objects of an image, in a few arrays."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.values.boxes import Shape
from unet_fiji_bridge.values.objects import FoundObject
from unet_fiji_bridge.values.runs import Runs


class Extents(NamedTuple):
    """For each object. Places are (objects, 4), as (T, Z, Y, X)."""

    sizes_px: NDArray[np.int64]
    centroids_px: NDArray[np.float64]
    corners_px: NDArray[np.int64]
    box_shapes_px: NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Labelling(Sequence[FoundObject]):
    """Object n has the runs with id n. It is a list of objects too, whose masks are made on first use."""

    grid: Shape
    """(T, Z, Y, X)"""
    runs: Runs
    classes: NDArray[np.int32]
    confidences: NDArray[np.float64]

    @classmethod
    def of(cls, objects: Sequence[FoundObject], grid: Shape) -> "Labelling":
        if isinstance(objects, Labelling):
            return objects
        parts = [
            Runs.of(found.mask).placed((slice(found.frame, found.frame + 1), *found.box), grid)
            for found in objects
        ]
        ids = np.arange(1, len(parts) + 1, dtype=np.int32).repeat([len(part.ids) for part in parts])
        return cls(
            grid,
            Runs.joined(parts)._replace(ids=ids).ascending(),
            np.array([found.class_index for found in objects], np.int32),
            np.array([found.confidence for found in objects], float),
        )

    @classmethod
    def joined(cls, parts: Sequence["Labelling"]) -> "Labelling":
        """Of an image's fields, in their order."""
        before = np.cumsum([0, *map(len, parts)]).tolist()
        runs = [
            p.runs._replace(ids=p.runs.ids + n) if n else p.runs for p, n in zip(parts, before, strict=False)
        ]
        return cls(
            parts[0].grid,
            Runs.joined(runs),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.confidences for part in parts]),
        )

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], grid: Shape) -> "Labelling":
        return cls(
            grid, Runs(*(arrays[name] for name in Runs._fields)), arrays["classes"], arrays["confidences"]
        )

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {**self.runs._asdict(), "classes": self.classes, "confidences": self.confidences}

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, index: Any) -> Any:
        return self._objects[index]

    def __iter__(self) -> Iterator[FoundObject]:
        return iter(self._objects)

    def painted(self) -> NDArray[np.int32]:
        """(T, Z, Y, X)"""
        return self.runs.painted(self.grid)

    def in_reading_order(self, kept: NDArray[np.bool_]) -> "Labelling":
        """Only the objects that are `kept`, numbered by their boxes, however the image was cut up."""
        _, centroids, corners, shapes = self.extents
        order = np.lexsort(np.hstack([corners, shapes, centroids]).T[::-1])
        order = order[kept[order]]
        numbers = np.zeros(len(self) + 1, np.int32)
        numbers[order + 1] = np.arange(1, len(order) + 1)
        ids = numbers[self.runs.ids]
        runs = self.runs._replace(ids=ids).chosen(ids > 0)
        return replace(self, runs=runs, classes=self.classes[order], confidences=self.confidences[order])

    @cached_property
    def extents(self) -> Extents:
        sizes, sums = np.zeros(len(self), np.int64), np.zeros((4, len(self)))
        first, last = np.full(sums.shape, max(self.grid), np.int64), np.zeros(sums.shape, np.int64)
        for starts, lengths, ids in self.runs.batches():
            rows, counts = ids - 1, lengths.astype(np.int64)
            np.add.at(sizes, rows, counts)
            for axis, along in enumerate(np.unravel_index(starts, self.grid)):
                ends = along + counts - 1 if axis == 3 else along
                np.add.at(sums[axis], rows, (along + ends) * counts / 2)
                np.minimum.at(first[axis], rows, along)
                np.maximum.at(last[axis], rows, ends)
        return Extents(sizes, (sums / sizes.clip(1)).T, first.T, (last - first + 1).T)

    @cached_property
    def _objects(self) -> list[FoundObject]:
        """The masks lie one after another in one array, which is filled at once."""
        _, _, corners, shapes = self.extents
        offsets = np.append(0, shapes.prod(axis=1).cumsum())
        steps = np.zeros(offsets[-1] + 1, np.int8)
        for starts, lengths, ids in self.runs.batches():
            at = np.zeros(len(ids), np.int64)
            for axis, along in enumerate(np.unravel_index(starts, self.grid)):
                at = at * shapes[ids - 1, axis] + along - corners[ids - 1, axis]
            at += offsets[ids - 1]
            steps[at] += 1
            steps[at + lengths] -= 1
        masks = np.split(steps.cumsum(out=steps).view(bool), offsets[1:])
        columns = corners.tolist(), shapes.tolist(), self.classes.tolist(), self.confidences.tolist()
        return [
            FoundObject(frame, (z, y, x), mask.reshape(shape[1:]), class_index, confidence)
            for mask, (frame, z, y, x), shape, class_index, confidence in zip(masks, *columns, strict=False)
        ]
