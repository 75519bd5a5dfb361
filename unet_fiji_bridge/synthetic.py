"""Made-up fluorescence images of touching nuclei, with their exact labels."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage


def nuclei(
    rng: np.random.Generator, shape: tuple[int, int] = (256, 256), count: int = 45
) -> tuple[NDArray[np.uint16], NDArray[np.int32]]:
    """An image and its labels, with at most `count` nuclei of about 20 px."""
    labels, depth = np.zeros(shape, np.int32), np.zeros(shape)
    centres = np.zeros((0, 2))
    for _ in range(count):
        centre = rng.random(2) * shape
        if len(centres) and rng.random() < 0.5:
            angle = rng.uniform(0, 2 * np.pi)
            centre = rng.choice(centres) + rng.uniform(16, 20) * np.array([np.sin(angle), np.cos(angle)])
        if (centre < 0).any() or (centre >= shape).any() or (np.hypot(*(centres - centre).T) < 15).any():
            continue
        centres = np.vstack([centres, centre])
        box = tuple(
            slice(max(int(at) - 20, 0), min(int(at) + 20, n)) for at, n in zip(centre, shape, strict=True)
        )
        y, x = np.ogrid[box]
        own = _depth(y - centre[0], x - centre[1], rng)
        # Where two overlap, each pixel goes to the one that it lies deeper in.
        labels[box][own > depth[box]] = len(centres)
        depth[box] = np.maximum(depth[box], own)

    brightness = np.append(0, rng.uniform(250, 800, len(centres)))[labels]
    chromatin = 1 + 0.8 * ndimage.gaussian_filter(rng.standard_normal(shape), 1.5)
    haze = 100 + 3 * ndimage.gaussian_filter(brightness, 12) / 20
    light = ndimage.gaussian_filter(brightness * chromatin * (0.45 + 0.55 * np.sqrt(depth)), 1) + haze
    return (rng.poisson(light.clip(0) / 4) * 4).astype(np.uint16), labels


def _depth(y: NDArray[np.float64], x: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """1 at the centre of a dented ellipse, 0 on its edge."""
    angle = np.arctan2(y, x) + rng.uniform(0, np.pi)
    edge_px = rng.uniform(8, 12) * (1 + rng.uniform(0, 0.22) * np.cos(2 * angle) + 0.04 * np.cos(3 * angle))
    return np.asarray(1 - np.hypot(y, x) / edge_px)
