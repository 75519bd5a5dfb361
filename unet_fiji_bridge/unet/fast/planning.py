"""Choosing the scale, the network, the batches and the thresholds from the annotations."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from torch import Tensor

from unet_fiji_bridge.results.objects import objects_of
from unet_fiji_bridge.unet.devices import Device
from unet_fiji_bridge.unet.fast.lighting import relit
from unet_fiji_bridge.unet.fast.settings import Architecture, Scale, Thresholds
from unet_fiji_bridge.unet.fast.sizing import thickness_px
from unet_fiji_bridge.unet.patches import Elastic, Warp
from unet_fiji_bridge.unet.tiling import Shape, round_up
from unet_fiji_bridge.values.image import VoxelSize
from unet_fiji_bridge.values.jobs import TrainingJob
from unet_fiji_bridge.values.labels import Example
from unet_fiji_bridge.values.model import Finds
from unet_fiji_bridge.values.scaling import calibration_factors

# At this thickness the network sees an object with its neighbours, and wastes no work on detail.
_THICKNESS_PX = 16
_THINNEST_PX = 4
_SMALLEST_FIELD_PX = 128
# An object that fills this much of its field is a region.
_REGION_SHARE = 1 / 8
_REGION_ZOOM = 0.25
_THICKEST_OBJECT_PX = 48
_LARGEST_SPECK_PX = 500
_POINT_CONFIDENCE = 0.4
_POINT_RADIUS_PX = 8
_CLOSEST_POINTS_PX = 6
_OBJECTS_MEASURED = 400
_FEW_ANNOTATIONS = 100
# By dims. Elastic warps helped with 180 outlines of cells, and did not with 2,000.
_ENOUGH_SHAPES = {2: 500, 3: 100}
_WIDTHS = {2: (16, 32, 64, 96), 3: (16, 32, 48, 64)}
# A fourth level doubles the tiles' margins, which in 3D makes a large volume four times the work.
_THREE_LEVELS = (16, 32, 64)
_THICKEST_FOR_THREE_LEVELS_PX = 26


class Batches(NamedTuple):
    size: int
    patch_shape: Shape


class PatchPlan(NamedTuple):
    """How the training patches are made."""

    batches: Batches
    warp: Warp
    lighting: Callable[[Tensor], Tensor] = relit


def plan_object_scale(examples: Sequence[Example], voxel_size_um: VoxelSize) -> Scale:
    objects = [(example, found) for example in examples for found in objects_of(example.labels)]
    thicknesses, flatnesses, shares = [], [], []
    for example, found in objects[:: max(len(objects) // _OBJECTS_MEASURED, 1)]:
        z_factor, _, factor = calibration_factors(example.image, voxel_size_um, example.labels.dims)
        thicknesses.append(thickness_px(found) * factor)
        depth, height, width = found.mask.shape
        shares.append(np.count_nonzero(found.mask) / math.prod(example.image.grid[-example.labels.dims :]))
        if depth > 1:
            flatnesses.append(math.sqrt(height * width) * factor / (depth * z_factor))
    thin, typical = np.percentile(thicknesses, (10, 50))
    zoom = min(max(_THICKNESS_PX / typical, _THINNEST_PX / thin), 1) if typical >= _THINNEST_PX else 2
    are_regions = np.greater(shares, _REGION_SHARE)
    if np.average(are_regions, weights=shares) > 0.5:
        # Tissue or a wound is told by its texture, which shrinking would wipe out. Its islands are many,
        # but say nothing of its size.
        typical = np.median(np.compress(are_regions, thicknesses))
        zoom = min(max(_THICKNESS_PX / typical, _REGION_ZOOM), 1)
    # Without a calibration, the objects are taken to be about as deep as they are wide.
    return _scale(examples, voxel_size_um, zoom, float(np.median(flatnesses or [1])), typical)


def plan_point_scale(examples: Sequence[Example], voxel_size_um: VoxelSize, radius_px: float | None) -> Scale:
    """Points say nothing of their objects' size, so only a radius from the user can shrink the images."""
    spacings = np.concatenate([_spacings(example, voxel_size_um) for example in examples])
    crowded = len(spacings) and np.percentile(spacings, 10) < _CLOSEST_POINTS_PX
    zoom = 2 if crowded else min(_POINT_RADIUS_PX / (radius_px or _POINT_RADIUS_PX), 1)
    scale = _scale(examples, voxel_size_um, zoom, 1)
    radius_px = radius_px * scale.zoom[2] if radius_px else _POINT_RADIUS_PX
    return scale.model_copy(update={"point_radius_px": max(radius_px, _CLOSEST_POINTS_PX / 2)})


def plan_architecture(dims: int, scale: Scale, slices: int, device: Device) -> Architecture:
    is_shallow = dims == 3 and (scale.diameter_px or 0) <= _THICKEST_FOR_THREE_LEVELS_PX
    widths = tuple(
        width * (2 if device.is_cuda else 1) for width in (_THREE_LEVELS if is_shallow else _WIDTHS[dims])
    )
    if dims == 2:
        return Architecture(widths=widths)
    cells_px = [2 ** (level + 1) for level in range(len(widths))]
    z_strides = [1]
    for cell_px in cells_px[1:]:
        step = 2 * math.prod(z_strides)
        # Pool in z only while that keeps the cells about cubic, and leaves a thin stack some slices.
        z_strides.append(2 if step * scale.z_spacing_px <= 1.5 * cell_px and 3 * step <= slices else 1)
    flat_levels = sum(scale.z_spacing_px > 2 * cell_px for cell_px in cells_px[:-1])
    return Architecture(widths=widths, z_strides=tuple(z_strides), flat_levels=flat_levels)


def plan_patches(job: TrainingJob, scale: Scale, step: Shape, slices: int, device: Device) -> PatchPlan:
    batches = plan_batches(step, slices, device)
    return PatchPlan(batches, plan_warp(job, scale, batches.patch_shape))


def plan_batches(step: Shape, slices: int, device: Device) -> Batches:
    if len(step) == 2:
        return Batches(24, (160, 160)) if device.is_cuda else Batches(6, (112, 112))
    depth = round_up(min(slices, 32 if device.is_cuda else 16), step[0])
    return Batches(6, (depth, 96, 96)) if device.is_cuda else Batches(4, (depth, 64, 64))


def plan_warp(job: TrainingJob, scale: Scale, patch_shape: Shape) -> Warp:
    jitter_px = tuple(0.3 * length for length in patch_shape)
    warp = Warp(jitter_px, upright_share=0.3, log_zoom=0.3, log_stretch=0.1, overhang=0.15, outside="zeros")
    if len(patch_shape) == 3 and job.finds == "objects":
        warp = replace(warp, log_z_stretch=0.3, z_spacing_px=scale.z_spacing_px)
        if any(example.labels.ignore.all(axis=(2, 3)).any() for example in job.examples):
            # Single slices show how objects meet in z only if they are laid on their side.
            warp = replace(warp, sideways_share=0.3)
    dims = len(patch_shape)
    if _annotation_count(job) >= _ENOUGH_SHAPES[dims]:
        return warp
    # The network would soon know a few objects by heart, so their shapes must vary far more.
    return replace(warp, log_zoom=0.45, log_stretch=0.25, elastic=Elastic((28,) * dims, (0, 7, 7)[-dims:]))


def plan_min_sizes_px(sizes_by_class: Sequence[Sequence[int]], scale: Scale) -> list[float]:
    """The default for the smallest object, and then what validation may choose instead.

    The paper drops what is smaller than 95% of the training objects. Stray specks among the annotations
    can make that useless, so shares of the median are tried too. The class of the smallest objects decides.
    """
    percentiles = [np.percentile(sizes, (5, 50)) for sizes in sizes_by_class or [[0]]]
    largest_px = _LARGEST_SPECK_PX if _finds_regions(scale) else None
    small, typical = np.min(percentiles, axis=0).clip(0, largest_px).tolist()
    return [*(share * small for share in (0.4, 0, 0.2, 0.7, 1)), 0.1 * typical, 0.25 * typical]


def plan_thresholds(finds: Finds, scale: Scale, size_px: float) -> Thresholds:
    if finds == "points":
        return Thresholds(confidence=_POINT_CONFIDENCE, size_px=size_px)
    # A doubtful object is better left out, but without a doubtful region half of the image would be wrong.
    return Thresholds(confidence=0, size_px=size_px) if _finds_regions(scale) else Thresholds(size_px=size_px)


def has_few_annotations(job: TrainingJob) -> bool:
    return _annotation_count(job) < _FEW_ANNOTATIONS


def _annotation_count(job: TrainingJob) -> int:
    return sum(len(e.labels.instance_classes) - 1 + len(e.labels.points) for e in job.examples)


def _finds_regions(scale: Scale) -> bool:
    return (scale.diameter_px or 0) > _THICKEST_OBJECT_PX


def _scale(
    examples: Sequence[Example],
    voxel_size_um: VoxelSize,
    zoom: float,
    guessed_z_px: float,
    typical_px: float = 0,
) -> Scale:
    zoom = max(zoom, min(_SMALLEST_FIELD_PX / _side_px(examples), 1))
    # Steps of √2 give similar data the very same scale, so that their models can be combined.
    zoom = 2 ** (round(2 * math.log2(zoom)) / 2)
    diameter_px = min(zoom * typical_px, 1000) or None
    if examples[0].labels.dims == 2:
        return Scale(zoom=(1, zoom, zoom), diameter_px=diameter_px)
    z_um, _, x_um = voxel_size_um
    z_spacing_px = zoom * (z_um / x_um if z_um and x_um else guessed_z_px)
    # Slices need be no closer than cells are wide, as long as an object still spans eight of them.
    z_zoom = min(z_spacing_px / float(np.clip(zoom * typical_px / 8, 1, 2)), 1)
    return Scale(
        zoom=(z_zoom, zoom, zoom), z_spacing_px=min(z_spacing_px / z_zoom, 1000), diameter_px=diameter_px
    )


def _side_px(examples: Sequence[Example]) -> float:
    return float(np.median([max(example.image.grid[2:]) for example in examples]))


def _spacings(example: Example, voxel_size_um: VoxelSize) -> list[float]:
    """From each point to the nearest of its class."""
    points, dims = example.labels.points, example.labels.dims
    z_um, _, x_um = voxel_size_um
    apart = 1e7
    z_px = apart if dims == 2 else z_um / x_um if z_um and x_um else 1
    factors = calibration_factors(example.image, voxel_size_um, dims)
    places = np.column_stack(
        [points.frames * apart, points.classes * apart, points.positions_px * factors * (z_px, 1, 1)]
    )
    return [distance for distance in KDTree(places).query(places, [2])[0].ravel() if 0 < distance < apart / 2]
