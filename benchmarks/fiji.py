"""Time what a macro call adds to the Python call, on a 512 x 512 image.

Run with `python -m benchmarks.fiji MODEL.h5`. It needs Xvfb and an ImageJ, as the tests do. With
`--fiji FOLDER`, the commands that are installed there are timed under a pyimagej gateway instead.
Times are wall seconds. The Python call is warm, and makes the ROIs too.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile

import unet_fiji_bridge as bridge
from tests.fiji import driver
from unet_fiji_bridge.fiji.worker import stop_workers
from unet_fiji_bridge.synthetic import nuclei

WARM_RUNS, COLD_RUNS = 15, 3


def python_seconds(image, model):
    start = time.perf_counter()
    assert bridge.segment(image, model=model).rois
    return time.perf_counter() - start


def macro_seconds(call, path, model):
    timed = f"start = getTime(); {driver.run('UNet Segment', f'model=[{model}]')} spent = getTime() - start;"
    ending = 'if (Overlay.size == 0) return "no objects"; close(); return "" + spent;'
    milliseconds, messages = call(driver.macro, driver.opening(path) + timed + ending)
    assert not messages, messages
    return float(milliseconds) / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=lambda text: Path(text).absolute())
    parser.add_argument("--fiji", type=Path)
    arguments = parser.parse_args()
    image, _ = nuclei(np.random.default_rng(0), (512, 512), 180)

    with tempfile.TemporaryDirectory() as scratch, bridge.reporting_to(bridge.Reporter()):
        os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
        tifffile.imwrite(path := Path(scratch, "nuclei.tif"), image)
        Path(scratch, "plugins").mkdir()
        bridge.install_fiji(scratch)
        python_seconds(image, arguments.model)
        python = statistics.median(python_seconds(image, arguments.model) for _ in range(WARM_RUNS))

        first, warm = [], []
        for _ in range(COLD_RUNS):
            with driver.driven("gateway" if arguments.fiji else "desktop", arguments.fiji or scratch) as call:
                try:
                    first.append(macro_seconds(call, path, arguments.model))
                    warm += [
                        macro_seconds(call, path, arguments.model) for _ in range(WARM_RUNS // COLD_RUNS)
                    ]
                finally:
                    stop_workers()

    print(f"{'Python call':<34}{python:6.3f} s")
    for title, times in (("Macro call, warm worker", warm), ("First call, new ImageJ and worker", first)):
        median = statistics.median(times)
        print(f"{title:<34}{median:6.3f} s ({min(times):.3f} to {max(times):.3f}), {median - python:+.3f} s")


if __name__ == "__main__":
    main()
