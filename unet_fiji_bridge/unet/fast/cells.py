"""A cell is 2 x 2 pixels of one slice. The network and the decoding work on cells."""

import math

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from unet_fiji_bridge.unet.tiling import Shape, Tile, coarsened, read_window, whole


def cell_shape(dims: int) -> Shape:
    return (1, 2, 2)[-dims:]


def cell_grid(shape: Shape) -> Shape:
    return tuple(part.stop for part in coarsened(whole(shape), cell_shape(len(shape))))


def cell_tile(tile: Tile) -> Tile:
    return Tile(*(coarsened(box, cell_shape(len(box))) for box in tile))


def cells_in_field(tile: Tile, shape: Shape) -> NDArray[np.bool_]:
    """Over the tile's window. Outside the field, the network has not been taught what to answer."""
    field = np.broadcast_to(True, cell_grid(shape))
    return read_window(lambda box: field[box], field.shape, cell_tile(tile).window, "constant")


def cells_of(pixels: Tensor) -> Tensor:
    """From (..., Y, X) to (..., Y / 2, X / 2, 4): the pixels of each cell."""
    *others, height, width = pixels.shape
    return pixels.reshape(*others, height // 2, 2, width // 2, 2).transpose(-2, -3).flatten(-2)


def pixels_of(quarters: Tensor) -> Tensor:
    """From (N, 4 C, [Z,] Y, X) to (N, C, [Z,] 2 Y, 2 X)."""
    count, channels, *slices, height, width = quarters.shape
    corners = quarters.reshape(count, channels // 4, 2, 2, math.prod(slices), height, width)
    return corners.permute(0, 1, 4, 5, 2, 6, 3).reshape(count, channels // 4, *slices, 2 * height, 2 * width)
