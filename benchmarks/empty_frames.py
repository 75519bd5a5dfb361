"""How many objects models find where there are none: python benchmarks/empty_frames.py MODEL..."""

import sys

import numpy as np
from scipy import ndimage

import unet_fiji_bridge as bridge

SHAPE = (512, 512)


def frames(rng: np.random.Generator) -> dict[str, np.ndarray]:
    y, x = np.mgrid[-1 : 1 : SHAPE[0] * 1j, -1 : 1 : SHAPE[1] * 1j]
    return {
        "black": np.zeros(SHAPE, np.uint8),
        "white": np.full(SHAPE, 65535, np.uint16),
        "read noise": rng.normal(100, 5, SHAPE).astype(np.uint16),
        "one grey level of noise": rng.normal(10, 0.4, SHAPE).round().astype(np.uint8),
        "clipped noise": rng.normal(0, 10, SHAPE).clip(0).astype(np.uint8),
        "uniform noise": rng.integers(0, 256, SHAPE, np.uint8),
        "few photons": rng.poisson(0.05, SHAPE).astype(np.uint8),
        "hot pixels": (rng.normal(100, 3, SHAPE) + 4000 * (rng.random(SHAPE) < 1e-4)).astype(np.uint16),
        "row noise": rng.normal(100, 3, SHAPE) + rng.normal(0, 2, (SHAPE[0], 1)),
        "smoothed noise": ndimage.gaussian_filter(rng.normal(0, 1, SHAPE), 1),
        "vignette": rng.poisson(1000 * (1 - 0.15 * (x**2 + y**2))).astype(np.uint16),
    }


if __name__ == "__main__":
    for model in sys.argv[1:]:
        with bridge.reporting_to(bridge.Reporter()):
            counts = {
                name: len(bridge.detect(frame, model=model).points)
                for name, frame in frames(np.random.default_rng(1)).items()
            }
        found = {name: count for name, count in counts.items() if count}
        print(f"{model}: {sum(counts.values())} objects in {len(counts)} empty frames", found or "")
