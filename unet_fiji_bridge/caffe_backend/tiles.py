"""The output tile that each of the plugin's tiling flags asks for."""

import itertools
import math

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.geometry import Geometry
from unet_fiji_bridge.unet.tiling import Shape

_MAX_TILES_ALONG = {2: 128, 3: 32}


def tile_of_size(geometry: Geometry, size: Shape) -> Shape:
    return geometry.output_at_least(_per_axis(size, len(geometry.step), "-tile_size"))


def tile_for_count(geometry: Geometry, shape: Shape, count: Shape) -> Shape:
    """`count` is a grid, or the most tiles that there may be in all."""
    if min(count) < 1:
        raise InputError("-n_tiles must be 1 or more. Ask for at least one tile.")
    if len(count) > 1:
        return _tile_of_grid(geometry, shape, _per_axis(count, len(shape), "-n_tiles"))
    grids = [grid for grid in _grids(geometry, shape) if math.prod(grid) <= count[0]]
    best = min(grids, key=lambda grid: (-math.prod(grid), _input_px(geometry, shape, grid)))
    return _tile_of_grid(geometry, shape, best)


def tile_within(geometry: Geometry, shape: Shape, max_input_px: float) -> Shape:
    """Of the grid that reads the fewest pixels in all."""
    inputs_px = {grid: _input_px(geometry, shape, grid) for grid in _grids(geometry, shape)}
    fitting = [grid for grid in inputs_px if inputs_px[grid] <= max_input_px]
    if not fitting:
        raise InputError("out of memory: not even the smallest tile fits the memory given. Allow more.")
    return _tile_of_grid(geometry, shape, min(fitting, key=lambda grid: math.prod(grid) * inputs_px[grid]))


def _grids(geometry: Geometry, shape: Shape) -> list[Shape]:
    """Up to where the tiles cannot get smaller, and no finer than is ever of use."""
    axes = zip(shape, geometry.smallest_output, strict=True)
    counts = [min(math.ceil(length / least), _MAX_TILES_ALONG[len(shape)]) for length, least in axes]
    return list(itertools.product(*(range(1, count + 1) for count in counts)))


def _tile_of_grid(geometry: Geometry, shape: Shape, grid: Shape) -> Shape:
    return geometry.output_at_least([length / count for length, count in zip(shape, grid, strict=True)])


def _input_px(geometry: Geometry, shape: Shape, grid: Shape) -> int:
    return math.prod(geometry.input_for(_tile_of_grid(geometry, shape, grid)))


def _per_axis(values: Shape, dims: int, flag: str) -> Shape:
    if len(values) != dims:
        raise InputError(
            f"{flag} has {len(values)} values, but the model is {dims}D. Give one for each axis."
        )
    return values
