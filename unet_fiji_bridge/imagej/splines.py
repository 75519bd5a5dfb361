"""The curve of Edit > Selection > Fit Spline. A record stores only its nodes.

It is a natural cubic spline over the square roots of the distances between nodes (the centripetal
parametrisation). ImageJ closes it by repeating a few nodes at both ends, so it is not quite periodic.
"""

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.values.roi import Kind

_OPEN = (Kind.POLYLINE, Kind.FREELINE, Kind.ANGLE)
_SMOOTHED = (Kind.FREEHAND, Kind.FREELINE, Kind.ELLIPSE)
_REPEATED_NODES = 7
_FEWEST_SAMPLES = 100
_MOST_SAMPLES = 2**18
"""ImageJ has no such limit. It bounds memory, and only touches outlines over 500,000 pixels long."""


def spline_through(nodes: NDArray[np.float32], kind: Kind) -> NDArray[np.float32]:
    """(N, 2) nodes to (M, 2) vertices, about two pixels apart."""
    if len(nodes) < 2:
        return nodes
    count = min(max(int(_length(nodes, kind) / 2), _FEWEST_SAMPLES), _MOST_SAMPLES)
    if kind not in _OPEN:
        nodes = np.concatenate([nodes, nodes[:1]])
    squares = (np.diff(nodes, axis=0) ** 2).sum(axis=1).astype(np.float64)
    steps = np.maximum(np.sqrt(np.sqrt(squares)).astype(np.float32), np.float32(0.001))
    knots = np.concatenate([np.zeros(1, np.float32), steps]).cumsum(dtype=np.float32)
    samples = np.arange(count, dtype=np.float64) * (float(knots[-1]) / (count - 1))
    if kind not in _OPEN:
        extra = min(_REPEATED_NODES, len(nodes) - 1)
        before, after = slice(-extra - 1, -1), slice(1, extra + 1)
        knots = np.concatenate([knots[before] - knots[-1], knots, knots[after] + knots[-1]])
        nodes = np.concatenate([nodes[before], nodes, nodes[after]])
    # Far along a huge outline, float32 cannot tell repeated nodes apart.
    knots, distinct = np.unique(knots, return_index=True)
    return _evaluate(knots, nodes[distinct], samples)


def _evaluate(
    knots: NDArray[np.float32], nodes: NDArray[np.float32], samples: NDArray[np.float64]
) -> NDArray[np.float32]:
    bends = _second_derivatives(knots, nodes)
    right = np.searchsorted(knots, samples).clip(1, len(knots) - 1)
    left = right - 1
    span = (knots[right] - knots[left]).astype(np.float64)[:, None]
    done, to_go = (samples - knots[left])[:, None], (knots[right] - samples)[:, None]
    straight = done * nodes[right] + to_go * nodes[left]
    bent = (done**2 - span**2) * done * bends[right] + (to_go**2 - span**2) * to_go * bends[left]
    return np.asarray((straight + bent / 6) / span, np.float32)


def _second_derivatives(knots: NDArray[np.float32], nodes: NDArray[np.float32]) -> NDArray[np.float64]:
    """Solve the spline's tridiagonal system by elimination, which spares importing scipy."""
    spans, rises = np.diff(knots.astype(np.float64)), np.diff(nodes.astype(np.float64), axis=0)
    # ImageJ takes the first differences alone in float32.
    spans[0], rises[0] = knots[1] - knots[0], nodes[1] - nodes[0]
    kinks = 6 * np.diff(rises / spans[:, None], axis=0)
    bends, coupling = np.zeros(nodes.shape), np.zeros(len(nodes))
    for i in range(1, len(nodes) - 1):
        pivot = 2 * (spans[i - 1] + spans[i]) - spans[i - 1] * coupling[i - 1]
        coupling[i] = spans[i] / pivot
        bends[i] = (kinks[i - 1] - spans[i - 1] * bends[i - 1]) / pivot
    for i in range(len(nodes) - 2, 0, -1):
        bends[i] -= coupling[i] * bends[i + 1]
    return bends


def _length(nodes: NDArray[np.float32], kind: Kind) -> float:
    """The length that ImageJ measures before fitting. It sets the number of vertices."""
    if kind is Kind.TRACED:
        return 0  # ImageJ cannot measure a traced outline with sub-pixel nodes, which is how it saves one.
    smoothed = kind in _SMOOTHED and len(nodes) > 2
    path: NDArray[np.floating] = nodes
    if smoothed:
        path = nodes.astype(np.float64)
        path[1:-1] = (path[:-2] + path[1:-1] + path[2:]) / 3
    sides = np.diff(path, axis=0) if kind in _OPEN else np.roll(path, -1, axis=0) - path
    lengths = np.hypot(*sides.T, dtype=np.float64)
    if kind is Kind.POLYGON and (sides == 0).any(axis=1).all() and not (path % 1).any():
        return _staircase_length(lengths.tolist())
    return float(lengths.sum())


def _staircase_length(sides: list[float]) -> float:
    """An outline along pixel edges, with its corners cut: all of them, but only every other on unit steps."""
    corners, cut = 0, False
    for side in sides[-1:] + sides[:-1]:
        cut = side > 1 or not cut
        corners += cut
    return float(sum(sides) - corners * (2 - np.sqrt(2)))
