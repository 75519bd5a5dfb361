"""The pixels of lines and points: ImageJ steps along a line and puts down a round dot at each step."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.imagej.scanlines import Patch


def stroke(vertices: NDArray[np.int64], width_px: int, shape_yx: tuple[int, int]) -> Patch | None:
    """An open line through (N, 2) pixel centres, given as x, y."""
    centres: set[tuple[int, int]] = set()
    for start, end in pairwise(vertices.tolist()):
        centres.update(_steps(start, end, width_px // 2 + 1, shape_yx))
    return dots(np.array(list(centres), np.int64).reshape(-1, 2), width_px, shape_yx)


def _steps(
    start: list[int], end: list[int], margin_px: int, shape_yx: tuple[int, int]
) -> Iterator[tuple[int, int]]:
    """One pixel for each step along the longer axis, leaving out those beyond the image and its margin."""
    count = max(abs(end[0] - start[0]), abs(end[1] - start[1]))
    dx, dy = increments = [(b - a) / (count or 1) for a, b in zip(start, end, strict=True)]
    first, last = 0, count
    for at, increment, size in zip(start, increments, shape_yx[::-1], strict=True):
        limits = -margin_px, size - 1 + margin_px
        if increment:
            enters, leaves = sorted(int((limit - at) / increment) for limit in limits)
            first, last = max(first, enters), min(last, leaves)
        elif not limits[0] <= at <= limits[1]:
            return
    # Adding up, not multiplying, repeats the rounding errors that decide steps halfway between pixels.
    x, y = start[0] + first * dx, start[1] + first * dy
    for _ in range(first, last + 1):
        yield _round(x), _round(y)
        x += dx
        y += dy


def _round(value: float) -> int:
    """Java's rounding. Adding 0.5 first would itself round up the number just below a half."""
    below = math.floor(value)
    return below + (value - below >= 0.5)


def dots(centres: NDArray[np.int64], width_px: int, shape_yx: tuple[int, int]) -> Patch | None:
    """Disks of one diameter around (N, 2) pixel centres, given as x, y."""
    radius = width_px / 2
    # ImageJ rounds towards zero here, so wide dots of even width shift by a pixel at the top and left edges.
    corners = centres - 1 if width_px == 2 else np.trunc(centres - radius + 0.5).astype(np.int64)
    corners = corners[((corners > -width_px) & (corners < shape_yx[::-1])).all(axis=1)]
    if not len(corners):
        return None
    left, top = np.maximum(corners.min(axis=0), 0).tolist()
    right, bottom = np.minimum(corners.max(axis=0) + width_px, shape_yx[::-1]).tolist()
    mask = np.zeros((bottom - top, right - left), np.bool_)
    x, y = (corners[np.argsort(corners[:, 1])] - (left, top)).T
    if width_px == 1:
        mask[y, x] = True
    else:
        _paint_disks(mask, x, y, width_px)
    return ((slice(top, bottom), slice(left, right)), mask) if mask.any() else None


def _paint_disks(mask: NDArray[np.bool_], x: NDArray[np.int64], y: NDArray[np.int64], width_px: int) -> None:
    """Row by row, so that a disk far larger than the image costs no memory. Corners come sorted by y."""
    radius = width_px / 2
    half_chords = np.sqrt(radius**2 - (np.arange(width_px) + 0.5 - radius) ** 2)
    insets = np.ceil(radius - 0.5 - half_chords).astype(np.int64)
    size = mask.shape[1]
    for number, row in enumerate(mask):
        near = slice(*np.searchsorted(y, [number - width_px, number], side="right"))
        inset = insets[number - y[near]]
        opened = np.bincount((x[near] + inset).clip(0, size), minlength=size + 1)
        closed = np.bincount((x[near] + width_px - inset).clip(0, size), minlength=size + 1)
        row[:] = (opened - closed).cumsum()[:size] > 0
