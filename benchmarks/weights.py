"""CPU time from ROIs to the paper's labels and weights: python benchmarks/weights.py"""

import time

import numpy as np

from unet_fiji_bridge.annotations.sources import read_example
from unet_fiji_bridge.unet.classic.rescaling import Rescaling
from unet_fiji_bridge.unet.classic.settings import TargetSettings
from unet_fiji_bridge.unet.classic.targets import make_targets
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Kind, Roi

CASES = [(1024, 300), (3238, 3000), (1024, 3000)]
REPEATS = 5


def touching_cells(side_px: int, count: int) -> list[Roi]:
    """Uneven polygons on a grid, each large enough to overlap its neighbours."""
    rng = np.random.default_rng(0)
    per_row = int(np.ceil(np.sqrt(count)))
    spacing_px = side_px / per_row
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    outlines = (
        spacing_px * (np.add(divmod(at, per_row), 0.5) + circle * rng.uniform(0.5, 0.6, (len(circle), 1)))
        for at in range(count)
    )
    return [Roi(Kind.POLYGON, outline.astype(np.float32), name="cell") for outline in outlines]


def seconds(image: Image, rois: list[Roi]) -> tuple[float, float]:
    """For painting, and for ridges and weights."""
    start = time.process_time()
    labels = read_example((image, rois)).labels
    painted = time.process_time()
    make_targets(labels, (0, 0), Rescaling(image.grid[2:], (1, 1)), TargetSettings())
    return painted - start, time.process_time() - painted


def main() -> None:
    for side_px, count in CASES:
        image, rois = Image(np.zeros((1, 1, 1, side_px, side_px), np.uint8)), touching_cells(side_px, count)
        painting, weights = np.median([seconds(image, rois) for _ in range(REPEATS)], axis=0)
        print(
            f"{side_px} x {side_px}, {count} ROIs: {painting + weights:.2f} s "
            f"(painting {painting:.2f} s, ridges and weights {weights:.2f} s)"
        )


if __name__ == "__main__":
    main()
