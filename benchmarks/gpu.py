"""The GPU tests and benchmarks: python benchmarks/gpu.py [PART...]

UNET_FIJI_DATA names the public data. The part `monai` needs `pip install monai`.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import accuracy
import cases
import numpy as np
import torch
from precision import precision

import unet_fiji_bridge as bridge
from unet_fiji_bridge.annotations.sources import open_image
from unet_fiji_bridge.commands.models import open_predictor
from unet_fiji_bridge.unet.fast.normalization import normalization_of


def seconds_of(work, repeats=3):
    """The median, after one run to warm up."""
    times = []
    for _ in range(repeats + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return float(np.median(times[1:]))


def repeated(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    pixels = open_image(path).pixels.squeeze()
    return np.pad(pixels, [(0, n - own) for n, own in zip(shape, pixels.shape, strict=True)], "symmetric")


def tests() -> str:
    subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "gpu"], cwd=Path(__file__).parents[1], check=True
    )
    return "tests: passed"


def training() -> str:
    with tempfile.TemporaryDirectory() as folder:
        return accuracy.run("dsb2018", Path(folder), validation=False, options=["--minutes", "1"])


def volume(side: int = 1024) -> str:
    """The paper's 3D network at full size. It is trained briefly, so that there are objects to decode."""
    embryos = cases.images_of("bbbc050-3d", "train")
    model = bridge.train(embryos[:4:2], method="classic", steps=200)
    pixels = repeated(embryos[0], (side,) * 3)
    start = time.perf_counter()
    result = bridge.segment(pixels, model=model, axes="ZYX")
    seconds, largest = time.perf_counter() - start, torch.cuda.max_memory_allocated() / 2**30
    return (
        f"volume: {side}³ voxels to {len(result.objects)} objects in {seconds:.1f} s, with {largest:.0f} GiB"
    )


def monai(side: int = 8192) -> str:
    """The general model's network on one image, from the host's memory to all its outputs on the GPU."""
    from monai.inferers import sliding_window_inference

    predictor = open_predictor("general", {})
    inference, image = predictor.inference, repeated(cases.images_of("dsb2018", "train")[0], (side, side))

    def ours():
        for _ in inference.tiles(image[None], image.shape):
            pass

    def sliding(window_px, batch):
        normalization = normalization_of(image[None])
        with torch.inference_mode(), inference.device.autocast():
            images = (torch.from_numpy(image).cuda() - normalization.medians[0]) / normalization.ranges[0]
            sliding_window_inference(
                images[None, None], (window_px,) * 2, batch, lambda part: inference.networks[0](part)[:3]
            )

    theirs = {
        size: seconds_of(lambda size=size: sliding(*size)) for size in [(512, 32), (1024, 16), (2048, 4)]
    }
    listed = ", ".join(f"{seconds:.3f} s in windows of {size[0]}" for size, seconds in theirs.items())
    whole = seconds_of(lambda: bridge.segment(image, diameter=predictor.settings.scale.diameter_px).labels, 1)
    return f"monai: {side}² in {seconds_of(ours):.3f} s; MONAI {listed}; ours to labels {whole:.2f} s"


PARTS = {part.__name__: part for part in (tests, training, precision, monai, volume)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    lines = [PARTS[name]() for name in parser.parse_args().parts or PARTS]
    print(torch.cuda.get_device_name(), *lines, sep="\n")
