"""Time ROI records to pixels and back, on nucleus-sized objects.

Run with `python benchmarks/rois.py`. Times are processor seconds on one thread, the best of three runs.
"""

import argparse
import math
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from unet_fiji_bridge.imagej.fill import fill_all
from unet_fiji_bridge.imagej.roi_files import read_roi_file, write_roi_set
from unet_fiji_bridge.imagej.roi_records import decode_rois, encode_roi
from unet_fiji_bridge.imagej.trace import trace_all
from unet_fiji_bridge.values.roi import Kind, Roi

PITCH_PX = 32


def nuclei(count):
    """Lobed blobs 14 to 30 pixels across, on a grid: masks, corners, freehand ROIs and the image's shape."""
    rng = np.random.default_rng(0)
    columns = math.isqrt(count) + 1
    corners = np.stack(np.divmod(np.arange(count), columns), axis=1) * PITCH_PX
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    freehand = []
    for corner in corners:
        radii = rng.uniform(7, 13) * (1 + 0.15 * np.sin(rng.integers(2, 5) * angles + rng.uniform(0, 6)))
        vertices = corner[::-1] + PITCH_PX / 2 + radii[:, None] * directions
        freehand.append(Roi(Kind.FREEHAND, vertices.astype(np.float32), name="cell"))
    shape = (columns * PITCH_PX,) * 2
    windows, masks = zip(*fill_all(freehand, shape), strict=True)
    return masks, [(rows.start, columns.start) for rows, columns in windows], freehand, shape


def seconds(work):
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def measure(count, folder):
    masks, corners, freehand, shape = nuclei(count)

    def trace_and_encode():
        rois = enumerate(trace_all(masks, corners), 1)
        return [encode_roi(replace(roi, name=f"cell#{number}")) for number, roi in rois]

    def decode_and_paint(records):
        labels = np.zeros(shape, np.int32)
        for number, (window, mask) in enumerate(fill_all(decode_rois(records, "benchmark"), shape), 1):
            labels[window][mask] = number

    traced, drawn = trace_and_encode(), [encode_roi(roi) for roi in freehand]
    return {
        "trace": seconds(lambda: trace_all(masks, corners)),
        "trace, name, encode": seconds(trace_and_encode),
        "decode, fill, paint (traced)": seconds(lambda: decode_and_paint(traced)),
        "decode, fill, paint (freehand)": seconds(lambda: decode_and_paint(drawn)),
        "write RoiSet.zip": seconds(lambda: write_roi_set(folder / "RoiSet.zip", freehand)),
        "read RoiSet.zip": seconds(lambda: read_roi_file(folder / "RoiSet.zip")),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="*", type=int, default=[2000, 5000, 50000])
    counts = parser.parse_args().counts
    with tempfile.TemporaryDirectory() as folder:
        results = [measure(count, Path(folder)) for count in counts]
    print(f"{'ROIs':32}", *(f"{count:8}" for count in counts))
    for step in results[0]:
        print(f"{step:32}", *(f"{result[step]:8.3f}" for result in results))


if __name__ == "__main__":
    main()
