"""Pixels to ROI: outlines along pixel edges, which ImageJ fills to exactly the same pixels.

Nothing walks round an outline. The masks are laid out on one sheet, and all its corners are found at once.
Along a row of the pixel grid, consecutive corners pair up into horizontal edges, and along a column into
vertical ones. That gives each edge its successor, and pointer doubling sorts the edges into rings.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.values.roi import Kind, Roi, Segment

_PIXELS_AT_ONCE = 2**19
_MOVE, _LINE, _CLOSE = (bytes([segment]) for segment in (Segment.MOVE, Segment.LINE, Segment.CLOSE))


def trace_all(
    masks: Sequence[NDArray[np.bool_]], corners_yx: Sequence[Sequence[int]] | NDArray[np.integer]
) -> list[Roi]:
    """The outline of each (Y, X) mask, whose first pixel lies at its corner. No mask may be empty.

    A single part without holes gives a traced ROI, as the wand tool would: pixels that touch at a corner
    belong together. Anything else gives a composite ROI. One call is much faster than one for each.

    >>> trace_all([np.ones((1, 2), bool)], [(5, 3)])[0].vertices.tolist()
    [[3, 5], [5, 5], [5, 6], [3, 6]]
    """
    corners_xy = np.array(corners_yx, np.int32).reshape(len(masks), 2)[:, ::-1]
    rois: dict[int, Roi] = {}
    for sheet in _sheets(masks):
        rois.update(zip(sheet, _trace_sheet([masks[i] for i in sheet], corners_xy[sheet]), strict=True))
    return [rois[i] for i in range(len(masks))]


def _sheets(masks: Sequence[NDArray[np.bool_]]) -> Iterator[list[int]]:
    """Groups of masks of similar width, so that a sheet has little blank space and fits the cache."""
    groups: defaultdict[int, list[int]] = defaultdict(list)
    pixels: defaultdict[int, int] = defaultdict(int)
    for index, mask in enumerate(masks):
        width_class = mask.shape[1].bit_length()
        groups[width_class].append(index)
        pixels[width_class] += mask.size
        if pixels[width_class] > _PIXELS_AT_ONCE:
            del pixels[width_class]
            yield groups.pop(width_class)
    yield from groups.values()


def _trace_sheet(masks: list[NDArray[np.bool_]], corners_xy: NDArray[np.int32]) -> Iterator[Roi]:
    tops = np.cumsum([0] + [len(mask) + 1 for mask in masks])
    sheet = np.zeros((tops[-1] + 1, max(mask.shape[1] for mask in masks) + 2), np.bool_)
    for top, mask in zip(tops.tolist(), masks, strict=False):
        sheet[top + 1 : top + 1 + len(mask), 1 : 1 + mask.shape[1]] = mask

    xy, ring_starts = _rings(sheet)
    first_rings = np.searchsorted(xy[1, ring_starts[:-1]], tops)
    if not np.diff(first_rings).all():
        raise ValueError("An empty mask has no outline.")
    shifts = corners_xy.T.copy()
    shifts[1] -= tops[:-1]
    xy += shifts.repeat(np.diff(ring_starts[first_rings]), axis=1)

    starts = ring_starts.tolist()
    for first, stop in pairwise(first_rings.tolist()):
        vertices = xy[:, starts[first] : starts[stop]].T
        if stop == first + 1:
            yield Roi(Kind.TRACED, vertices)
        else:
            path = (_MOVE + _LINE * (b - a - 1) + _CLOSE for a, b in pairwise(starts[first : stop + 1]))
            yield Roi(Kind.COMPOSITE, vertices.astype(np.float32), segments=b"".join(path))


def _rings(sheet: NDArray[np.bool_]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """(2, N) vertices as x and y, ring after ring from the top, and where each ring starts, followed by N.

    The sheet has a blank border, and coordinates count from inside it. Outer rings run clockwise.
    """
    width = sheet.shape[1]
    pixels = sheet.ravel()
    # An edge runs up from each grid point where the two pixels above it differ, and likewise for the rest.
    upright = pixels[:-1] ^ pixels[1:]
    up, down = upright[:-width], upright[width:]
    level = pixels[:-width] ^ pixels[width:]
    points = np.flatnonzero((up | down) & (level[:-1] | level[1:]))

    # Where two pixels touch diagonally, two corners coincide: one ends an edge and one starts the next.
    points = points.repeat(1 + (up[points] & down[points]))
    y, x = np.divmod(points, width)
    by_column = np.argsort(x.astype(np.min_scalar_type(width)), kind="stable")
    # The first of the two takes the edge above, unless that would cut the foreground pixels apart.
    twins = points[by_column[:-1]] == points[by_column[1:]]
    swap = np.flatnonzero(twins & pixels[points[by_column[:-1]]])
    by_column[swap], by_column[swap + 1] = by_column[swap + 1], by_column[swap]
    partner = np.empty_like(by_column)
    partner[by_column[0::2]], partner[by_column[1::2]] = by_column[1::2], by_column[0::2]

    # Horizontal edge k joins corners 2k and 2k + 1. It runs to the right if the foreground is below it.
    tails = np.arange(0, len(points), 2) + ~pixels[points[0::2] + width + 1]
    order, ring_starts = _cycles(previous=partner[tails] // 2)
    corners = np.stack([tails[order], tails[order] ^ 1], axis=1).ravel()
    return np.array([x[corners], y[corners]], np.int32), 2 * ring_starts


def _cycles(previous: NDArray[np.intp]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The items of a permutation cycle by cycle, each from its lowest, and where the cycles start."""
    count = len(previous)
    # The lowest item seen behind each item, and how far behind, packed so that one minimum updates both.
    seen = np.arange(count, dtype=np.int64) << 32
    reach = 1
    while True:
        further = seen[previous] + reach
        if not (further < seen).any():
            break
        np.minimum(seen, further, out=seen)
        previous = previous[previous]
        reach *= 2
    lowest, distance = seen >> 32, seen & 0xFFFFFFFF
    sizes = np.bincount(lowest, minlength=count)
    starts = sizes.cumsum() - sizes
    order = np.empty(count, np.intp)
    order[starts[lowest] + distance] = np.arange(count)
    return order, np.append(starts[sizes > 0], count)
