"""Annotations on the model's grid: one class map, and one instance map for each class."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.unet.classic.rescaling import Rescaling, round_half_up
from unet_fiji_bridge.unet.classic.settings import TargetSettings
from unet_fiji_bridge.unet.fields import Field
from unet_fiji_bridge.values.labels import Labels


class _Point(NamedTuple):
    centre_px: list[int]
    class_index: int
    instance: int


@dataclass(frozen=True, eq=False)
class LabelMaps:
    """The maps of one field, each ([Z,] Y, X). Points become disks after rescaling, so they stay round."""

    labels: Labels
    field: Field
    rescaling: Rescaling
    settings: TargetSettings

    def classes_and_ignore(self) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
        classes = self.labels.instance_classes[self._rescaled(self.labels.instances[self.field])]
        ignore = self._rescaled_ignore()
        disk_px, ring_px = self.settings.disk_radius_px, self.settings.ignore_radius_px
        for point in self._points:
            _stamp(ignore, point.centre_px, 2 * disk_px if ring_px is None else ring_px, True)
            _stamp(classes, point.centre_px, disk_px, point.class_index)
        return classes, ignore & (classes == 0)

    def instances_by_class(self) -> Iterator[tuple[int, NDArray[np.int32]]]:
        """Each class with its instances, including their parts under `ignore` or under other classes."""
        visible, class_of = self.labels.instances[self.field], self.labels.instance_classes
        visible_classes = class_of[visible]
        hidden = self.labels.hidden[self._in_field(self.labels.hidden[:, 0], self.labels.hidden[:, 1])]
        for index in range(1, len(self.labels.class_names) + 1):
            instances = np.zeros_like(visible)
            own = hidden[class_of[hidden[:, -1]] == index]
            instances[*own[:, -1 - visible.ndim : -1].T] = own[:, -1]
            np.copyto(instances, visible, where=visible_classes == index)
            instances = self._rescaled(instances)
            for point in self._points:
                if point.class_index == index:
                    _stamp(instances, point.centre_px, self.settings.disk_radius_px, point.instance)
            yield index, instances

    def _in_field(self, frames: NDArray[np.integer], slices: NDArray[np.integer]) -> NDArray[np.bool_]:
        frame, part = self.field
        return np.asarray((frames == frame) & (isinstance(part, slice) or slices == part))

    @cached_property
    def _points(self) -> list[_Point]:
        points, rescaling = self.labels.points, self.rescaling
        slices = points.pixels[:, 0]
        corners = np.floor(points.positions_px[:, 1:]).astype(np.intp)
        centres = corners * rescaling.shape[-2:] // rescaling.image_shape[-2:]
        if len(rescaling.shape) == 3:
            centres = np.column_stack([self._plane_of_slice[slices], centres])
        first_id = len(self.labels.instance_classes)
        return [
            _Point(centres[at].tolist(), points.classes[at], first_id + at)
            for at in np.flatnonzero(self._in_field(points.frames, slices)).tolist()
        ]

    # A ROI speaks only for the slice that it was drawn on, so in z it is moved and never stretched.

    @property
    def _moves_slices(self) -> bool:
        factors = self.rescaling.factors
        return len(factors) == 3 and factors[0] != 1 and not self.labels.from_mask

    @property
    def _plane_of_slice(self) -> NDArray[np.intp]:
        planes = round_half_up(np.arange(self.rescaling.image_shape[0]) * self.rescaling.factors[0])
        return planes.clip(max=self.rescaling.shape[0] - 1)

    def _rescaled(self, instances: NDArray[np.int32]) -> NDArray[np.int32]:
        if not self._moves_slices:
            return self.rescaling.nearest(instances)
        moved = np.zeros(self.rescaling.shape, np.int32)
        for plane, ids in zip(self._plane_of_slice, self.rescaling.in_plane.nearest(instances), strict=True):
            # Ids follow the painting order, so where slices share a plane the later object wins.
            np.maximum(moved[plane], ids, out=moved[plane])
        return moved

    def _rescaled_ignore(self) -> NDArray[np.bool_]:
        ignore = self.labels.ignore[self.field]
        if not self._moves_slices:
            return self.rescaling.nearest(ignore).copy()
        moved, annotated = np.zeros(self.rescaling.shape, bool), np.zeros(self.rescaling.shape[0], bool)
        for plane, unknown in zip(self._plane_of_slice, self.rescaling.in_plane.nearest(ignore), strict=True):
            # A skipped slice must not wipe out the annotated one that it shares a plane with.
            if not unknown.all():
                moved[plane] |= unknown
                annotated[plane] = True
        moved[~annotated] = True
        return moved


def _stamp(canvas: NDArray[np.generic], centre_px: list[int], radius_px: float, value: int) -> None:
    reach = math.floor(radius_px)
    window, part = [], []
    for at, length in zip(centre_px, canvas.shape, strict=True):
        start, stop = max(at - reach, 0), min(at + reach + 1, length)
        window.append(slice(start, stop))
        part.append(slice(start - at + reach, stop - at + reach))
    canvas[*window][_ball(radius_px, canvas.ndim)[*part]] = value


@cache
def _ball(radius_px: float, dims: int) -> NDArray[np.bool_]:
    reach = math.floor(radius_px)
    squares = np.arange(-reach, reach + 1, dtype=np.int32) ** 2
    return np.asarray(sum(np.ix_(*[squares] * dims)) <= radius_px**2)
