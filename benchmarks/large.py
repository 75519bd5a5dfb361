"""Memory and rate on images larger than memory: python benchmarks/large.py --model M.h5 --model-3d V.h5

Mosaics of training images are written to a scratch folder, as tiled and compressed BigTIFF or as OME-Zarr.
Each is segmented by the command line, from the file to labels and table on disk, in a process of its own.
That rate is set against the same model's in memory, from array to labels, warm: on a part of the mosaic, or
with --whole on all of it, which takes about 10 GB. A part has fewer margins to compute for each voxel.
The targets are under 2 GB and at least 70%. UNET_FIJI_DATA names the folder of public data sets.
"""

import argparse
import math
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import unet_fiji_bridge as bridge
from unet_fiji_bridge.commands.models import open_predictor
from unet_fiji_bridge.imagej.images import read_image
from unet_fiji_bridge.imagej.ome_zarr import write_zarr
from unet_fiji_bridge.imagej.tiff_writing import write_big_tiff
from unet_fiji_bridge.values.boxes import chunks_of, overlap, relative, shape_of
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.lazy import lazy_array

SETS = {2: ("dsb2018", (1, 256, 256)), 3: ("bbbc050-3d", (48, 112, 112))}
PART = {2: (1, 4096, 4096), 3: (256, 512, 512)}


def mosaic(dims: int, shape: tuple[int, ...]) -> Image:
    """It is made as it is read."""
    name, size = SETS[dims]
    paths = sorted((Path(os.environ["UNET_FIJI_DATA"]) / name / "train" / "images").iterdir())
    images = [read_image(path) for path in islice(paths, 100)]
    volumes = [image.pixels[0, 0] for image in images]
    parts = [
        (volume[: size[0], : size[1], : size[2]] / volume.max() * 4000).astype(np.uint16)
        for volume in volumes
        if min(np.subtract(volume.shape, size)) >= 0
    ]

    def read(box: tuple[slice, ...]) -> np.ndarray:
        values = np.empty(shape_of(box), np.uint16)
        for place in chunks_of(shape, size, box):
            part = parts[np.random.default_rng([side.start for side in place]).integers(len(parts))]
            values[relative(overlap(place, box), box)] = part[relative(overlap(place, box), place)]
        return values

    return Image(lazy_array(read, shape, np.uint16)[None, None], voxel_size_um=images[0].voxel_size_um)


def write_mosaic(dims: int, shape: tuple[int, ...], path: Path) -> None:
    image = mosaic(dims, shape)
    (write_zarr if path.suffix == ".zarr" else write_big_tiff)(path, image.pixels, image)


def rate_in_memory(dims: int, shape: tuple[int, ...], model: str, given: argparse.Namespace) -> float:
    whole, predictor = mosaic(dims, shape), open_predictor(model, {"device": given.device})
    pixels = np.asarray(whole.pixels[..., *map(slice, shape if given.whole else PART[dims])])
    with bridge.reporting_to(bridge.Reporter()):
        for part in (pixels[..., :32, :256, :256], pixels):
            start = time.perf_counter()
            count = predictor(Image(part, voxel_size_um=whole.voxel_size_um)).labels.size
    return count / (time.perf_counter() - start)


def apart(function, *arguments):
    """A child starts with the peak memory of its parent, so this process must stay small."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def measure(dims: int, shape: tuple[int, ...], model: str, given: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(dir=given.scratch) as folder:
        apart(write_mosaic, dims, shape, path := Path(folder) / f"mosaic.{given.format}")
        command = ["segment", str(path), "-o", f"{folder}/out", "--model", model, "--device", given.device]
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, "-m", "unet_fiji_bridge", *command])
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        raise SystemExit("The segmentation failed.")
    peak_gb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    rate, in_memory = math.prod(shape) / seconds, apart(rate_in_memory, dims, shape, model, given)
    size = " x ".join(map(str, shape[-dims:]))
    print(f"{size}: peak {peak_gb:.2f} GB, {seconds:.0f} s, {rate / 1e6:.2f} Mpx/s", end="; ")
    print(f"in memory {in_memory / 1e6:.2f} Mpx/s; {rate / in_memory:.0%} of that", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a 2D model, or general")
    parser.add_argument("--model-3d", help="a 3D model")
    parser.add_argument("--size", type=float, default=1, help="a factor on each side, from 0.52")
    parser.add_argument("--format", choices=("tif", "zarr"), default="tif")
    parser.add_argument("--whole", action="store_true", help="compare with the whole mosaic in memory")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--scratch", help="a folder on a disk with 6 GB free")
    given = parser.parse_args()
    if not (given.model or given.model_3d):
        parser.error("give --model, --model-3d or both")
    for dims, shape, model in ((2, (1, 20_000, 20_000), given.model), (3, (512, 1024, 1024), given.model_3d)):
        if model:
            measure(dims, tuple(max(round(side * given.size), 1) for side in shape), model, given)


if __name__ == "__main__":
    main()
