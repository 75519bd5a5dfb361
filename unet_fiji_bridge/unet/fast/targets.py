"""What the network should answer for one annotated field, on the model's grid."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from unet_fiji_bridge.unet.fast.settings import Scale
from unet_fiji_bridge.unet.fields import Field
from unet_fiji_bridge.unet.resampling import resample, resample_nearest, source_positions
from unet_fiji_bridge.unet.tiling import Box, Shape
from unet_fiji_bridge.values.labels import Labels

UNKNOWN, BACKGROUND, FIRST_OBJECT = 0, 1, 2
_NARROWEST_BUMP_PX = 3


class Targets(NamedTuple):
    maps: NDArray[np.float32]
    """(channels, [Z,] Y, X): foreground and height for objects, or each class's bumps for points."""
    ids: NDArray[np.int32]
    """`UNKNOWN`, `BACKGROUND`, or an object's number from `FIRST_OBJECT`."""
    classes: NDArray[np.int32]
    """Of each object."""
    sizes_px: NDArray[np.intp]
    """Of each object."""
    points_px: NDArray[np.float64]
    """(N, dims)"""


def object_targets(labels: Labels, field: Field, shape: Shape, scale: Scale) -> Targets:
    instances, ignore = _on_model_slices(labels, field, shape)
    foreground = resample(instances > 0, shape)
    instances, ignore = resample_nearest(instances, shape), resample_nearest(ignore, shape)
    inside = instances > 0
    values, numbers, sizes = np.unique(instances[inside], return_inverse=True, return_counts=True)
    ids = np.where(ignore, np.int32(UNKNOWN), np.int32(BACKGROUND))
    ids[inside] = FIRST_OBJECT + numbers
    maps = np.stack([foreground, _height(ids, (scale.z_spacing_px, 1, 1)[-len(shape) :])])
    return Targets(
        _gaps_filled(maps, ignore), ids, labels.instance_classes[values], sizes, np.zeros((0, len(shape)))
    )


def point_targets(
    labels: Labels, field: Field, shape: Shape, scale: Scale, ignore_radius_px: float = 0
) -> Targets:
    """A Gaussian bump for each point. Between its radius and `ignore_radius_px`, nothing is asked."""
    points, dims = labels.points, len(shape)
    here = (points.frames == field.frame) & ((points.pixels[:, 0] == field.z) if dims == 2 else True)
    centres = (points.positions_px[here, -dims:] + 0.5) * shape / labels.instances.shape[-dims:] - 0.5
    ignore = resample_nearest(_on_model_slices(labels, field, shape)[1], shape)
    # A bump spans at least its neighbouring slices, or a click one slice off would contradict the rest.
    spacing = np.array((min(scale.z_spacing_px, scale.point_radius_px / 2), 1, 1)[-dims:])

    classes = points.classes[here]
    # A wide bump is easier to learn, but it must not run into the next one.
    apart = np.column_stack([centres * spacing, classes * 1e6])
    radii_px = (KDTree(apart).query(apart, [2])[0].ravel() / 2).clip(
        _NARROWEST_BUMP_PX, scale.point_radius_px
    )

    bumps = np.zeros((len(labels.class_names), *shape), np.float32)
    distances = np.full(shape, np.inf, np.float32)
    for centre, class_index, radius_px in zip(centres, classes, radii_px, strict=True):
        box, distance = _distances_around(centre, max(2 * radius_px, ignore_radius_px), spacing, shape)
        bump = bumps[class_index - 1][box]
        np.maximum(bump, np.exp(-2 * (distance / radius_px) ** 2), out=bump, casting="same_kind")
        np.minimum(distances[box], distance, out=distances[box], casting="same_kind")
    unknown = (ignore | (distances <= ignore_radius_px)) & (distances > scale.point_radius_px)
    ids = np.where(unknown, np.int32(UNKNOWN), np.int32(BACKGROUND))
    return Targets(bumps, ids, np.zeros(0, np.int32), np.zeros(0, np.intp), centres)


def empty_targets(channels: int, shape: Shape) -> Targets:
    maps, ids = np.zeros((channels, *shape), np.float32), np.full(shape, BACKGROUND, np.int32)
    return Targets(maps, ids, np.zeros(0, np.int32), np.zeros(0, np.intp), np.zeros((0, len(shape))))


def _distances_around(
    centre: NDArray[np.float64], reach: float, spacing: NDArray[np.float64], shape: Shape
) -> tuple[Box, NDArray[np.float64]]:
    starts = np.ceil(centre - reach / spacing).clip(0, shape).astype(int)
    stops = np.floor(centre + reach / spacing + 1).clip(starts, shape).astype(int)
    box = tuple(map(slice, starts, stops))
    steps = zip(np.ogrid[box], centre, spacing, strict=True)
    return box, np.sqrt(sum(((along - at) * step) ** 2 for along, at, step in steps))


def _height(ids: NDArray[np.int32], spacing: tuple[float, ...]) -> NDArray[np.float32]:
    """The distance to the object's edge, over its largest. Unknown pixels and borders are no edges."""
    height = np.zeros(ids.shape, np.float32)
    for value, tight in enumerate(ndimage.find_objects(ids)[BACKGROUND:], FIRST_OBJECT):
        box = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in tight)
        inside = ids[box] == value
        possible = inside | (ids[box] == UNKNOWN)
        depth = np.ones(1) if possible.all() else ndimage.distance_transform_edt(possible, spacing)[inside]
        height[box][inside] = depth / depth.max()
    return height


def _gaps_filled(maps: NDArray[np.float32], ignore: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Unannotated slices take the nearest one's maps, so that interpolating in z does not dilute those."""
    annotated = np.flatnonzero(~ignore.all(axis=(-2, -1)))
    if ignore.ndim == 2 or len(annotated) in (0, len(ignore)):
        return maps
    return maps[:, annotated[np.abs(annotated - np.arange(len(ignore))[:, None]).argmin(axis=1)]]


def _on_model_slices(
    labels: Labels, field: Field, shape: Shape
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """Where several slices fall into one of the model's, an annotated one is taken."""
    instances, ignore = labels.instances[field], labels.ignore[field]
    if len(shape) == 2 or len(instances) == shape[0]:
        return instances, ignore
    wanted = source_positions(len(instances), shape[0], slice(0, shape[0]))
    distances = np.abs(np.arange(len(instances)) - wanted[:, None])
    usable = (distances <= len(instances) / shape[0] / 2) & ~ignore.all(axis=(1, 2))
    chosen = (distances + len(instances) * ~usable).argmin(axis=1)
    return instances[chosen], ignore[chosen]
