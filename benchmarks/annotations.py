"""Time the way from ROIs to labels and back: python benchmarks/annotations.py

Each figure is the best of three runs on one core. The targets are 5 s for 50,000 ROIs in either direction,
time in proportion to the number of ROIs, and about 0.3 s to save 2,000 nuclei on 2048 x 2048 pixels.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from math import ceil, sqrt
from pathlib import Path

import numpy as np

from unet_fiji_bridge.annotations.sources import open_image, read_example
from unet_fiji_bridge.imagej.tiff_writing import write_tiff
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.values.objects import FoundObject


def nuclei(count: int, pitch_px: int, side_px: int) -> Result:
    """Ellipses of random size, one in each cell of a grid."""
    random = np.random.default_rng(0)
    y, x = np.ogrid[:pitch_px, :pitch_px]
    objects = []
    for at, (down, across) in enumerate(random.uniform(0.25, 0.5, (count, 2)) * pitch_px):
        mask = np.hypot((y - pitch_px / 2) / down, (x - pitch_px / 2) / across) < 1
        row, column = divmod(at, side_px // pitch_px)
        objects.append(FoundObject(0, (0, row * pitch_px, column * pitch_px), mask[np.newaxis]))
    image = open_image(random.integers(4096, size=(side_px, side_px), dtype=np.uint16), pixel_size=0.65)
    return Result(image, objects, ("nucleus",), 2)


def report(title: str, work: Callable[[], object]) -> None:
    runs = []
    for _ in range(3):
        start = time.perf_counter(), time.process_time()
        work()
        runs.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    wall, cpu = min(runs)
    print(f"{title:<52} {wall:6.2f} s ({cpu:.2f} s of CPU)", flush=True)


def time_round_trip(count: int, path: Path) -> None:
    result = nuclei(count, pitch_px=18, side_px=18 * ceil(sqrt(count)))
    report(f"{count:,} ROIs traced and written", lambda: write_tiff(path, result.image, replace(result).rois))
    report(f"{count:,} ROIs read and painted", lambda: read_example(path))
    if not np.array_equal(read_example(path).labels.instances[0, 0], result.labels):
        raise SystemExit("The labels did not survive the round trip.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for count in (5_000, 50_000):
            time_round_trip(count, Path(folder) / "overlay.tif")
        result = nuclei(2_000, pitch_px=36, side_px=2048)
        # A copy has none of the first run's ROIs and table cached.
        report(
            "2,000 nuclei saved as labels, overlay and table", lambda: replace(result).save(folder, "nuclei")
        )


if __name__ == "__main__":
    main()
