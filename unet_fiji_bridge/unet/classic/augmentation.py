"""Reading a net's augmentation layers into the settings of our augmenter."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from unet_fiji_bridge.freiburg.graph import find_layer, unusable_network
from unet_fiji_bridge.freiburg.schema import Message
from unet_fiji_bridge.unet.classic.intensity import Curves
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.patches import Elastic, Warp
from unet_fiji_bridge.unet.tiling import Shape

MAX_BATCH_VOXELS = 2**28
_MAX_HALVINGS = 8


class Augmentation(NamedTuple):
    batch_size: int
    tile_shape: Shape
    """Of the input."""
    warp: Warp
    curves: Curves | None


def augmentation_of(net: Message, network: Network, z_spacing_px: float) -> Augmentation:
    graph, geometry = network.graph, network.geometry
    if (layer := find_layer(net, "CreateDeformation")) is None:
        raise unusable_network(graph.source, "it has no CreateDeformation layer to cut training tiles")
    settings, dims = layer.create_deformation_param, graph.dims

    def values(field: str, count: int = dims) -> tuple[float, ...]:
        given = list(getattr(settings, field).v) or [0]
        if len(given) not in (1, count) or not all(map(math.isfinite, given)):
            raise graph.unusable(layer, f"needs {count} values of {field}")
        return tuple(given * (count // len(given)))

    asked = (settings.nz, settings.ny, settings.nx)[-dims:]
    tile_shape = geometry.input_for(geometry.output_at_least(geometry.output_for(asked)))
    if not 0 < settings.batch_size * math.prod(tile_shape) <= MAX_BATCH_VOXELS:
        raise graph.unusable(layer, f"needs batches of 1 to {MAX_BATCH_VOXELS:,} pixels")

    turns = list(zip(*(values(f"random_rotate_{end}", 2 * dims - 3) for end in ("from", "to")), strict=True))
    spacing_px, sigma_px = values("random_elastic_grid_spacing"), values("random_elastic_deform_magnitude")
    offsets = zip(values("random_offset_from"), values("random_offset_to"), strict=True)
    resampling = find_layer(net, "ApplyDeformation")
    with_zeros = resampling is not None and resampling.apply_deformation_param.extrapolation == "zero"
    warp = Warp(
        # Without a density, the offsets span the whole image, which the places drawn do already.
        jitter_px=tuple((to - from_) / 2 * settings.random_offset_range_from_pdf for from_, to in offsets),
        rotation_deg=_span(turns[0]),
        tilt_deg=tuple(map(_span, turns[1:])),
        z_spacing_px=settings.voxel_relsize_z if settings.HasField("voxel_relsize_z") else z_spacing_px,
        mirror=tuple(map(bool, values("random_mirror_flag"))),
        elastic=Elastic(spacing_px, tuple(map(abs, sigma_px))) if min(spacing_px) > 0 else None,
        outside="zeros" if with_zeros else "reflection",
    )
    return Augmentation(settings.batch_size, tile_shape, warp, _curves(net))


def _curves(net: Message) -> Curves | None:
    if (layer := find_layer(net, "ValueAugmentation")) is None:
        return None
    settings = layer.value_augmentation_param
    return Curves(
        (settings.black_from, settings.black_to),
        (settings.white_from, settings.white_to),
        _span((settings.slope_min, settings.slope_max)),
        min(settings.n_control_point_insertions, _MAX_HALVINGS),
    )


def _span(ends: Sequence[float]) -> tuple[float, float]:
    return min(ends), max(ends)
