"""The paper's full-size 2D network here, in a plain PyTorch loop and in BVLC caffe.

    python benchmarks/caffe.py CONDA_ENVIRONMENT [--side 2048]

All three get the same weights and the same image. caffe and the loop work on equal tiles, so a few of those
are timed, and stand for all. docs/freiburg.md says how to make caffe's environment.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from unet_fiji_bridge.freiburg.caffemodel import LayerWeights, write_weights
from unet_fiji_bridge.freiburg.geometry import extents
from unet_fiji_bridge.freiburg.graph import Graph, find_layer, graph_of
from unet_fiji_bridge.freiburg.paper_network import Architecture, paper_network
from unet_fiji_bridge.freiburg.prototxt import as_text
from unet_fiji_bridge.freiburg.schema import Message, new_message
from unet_fiji_bridge.unet.classic.augmentation import augmentation_of
from unet_fiji_bridge.unet.classic.fitter import ClassicFitter, source_of
from unet_fiji_bridge.unet.classic.inference import Inference, frozen_copy
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.classic.targets import Targets
from unet_fiji_bridge.unet.devices import Device, choose_device
from unet_fiji_bridge.unet.trainer import take_step

MARGIN_PX = 92
MATRIX_SIDE = 3072
SOLVER = {"type": "Adam", "base_lr": 1e-5, "momentum": 0.9, "lr_policy": "fixed"}

# Runs in caffe's own Python 3.6.
IN_CAFFE = """
import json, sys, time
import caffe, numpy as np

windows = np.load("windows.npy")
net = caffe.Net("predict.prototxt", caffe.TEST, weights="weights.h5")
net.forward(data3=windows[:1])
start = time.perf_counter()
scores = [net.forward(data3=window[None])["score"][0].copy() for window in windows]
predicting = time.perf_counter() - start
np.save("scores.npy", scores[0])
del net

solver = caffe.AdamSolver("solver.prototxt")
solver.net.copy_from("weights.h5")
solver.net.blobs["data3"].data[...] = windows[:1]
steps = []
for _ in range(int(sys.argv[1]) + 1):
    start = time.perf_counter()
    solver.step(1)
    steps.append(time.perf_counter() - start)
print(json.dumps([predicting, float(np.median(steps[1:]))]))
"""


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def windows_of(image: np.ndarray, tile_px: int) -> np.ndarray:
    """The original's input tiles, (N, 1, tile, tile)."""
    kept_px = tile_px - 2 * MARGIN_PX
    padded = np.pad(image, (MARGIN_PX, MARGIN_PX + kept_px), "reflect")
    starts = range(0, len(image), kept_px)
    return np.array([[padded[y : y + tile_px, x : x + tile_px]] for y in starts for x in starts])


def stock_prototxt(graph: Graph, tile_px: int) -> str:
    """Stock caffe lacks the patched layers: Power shifts the values, and Crop stands before each Concat."""
    lines = [input_layer("data3", tile_px)]
    for layer, (bottoms, _) in zip(graph.layers, extents(graph, 0), strict=True):
        blobs = f"name: '{layer.name}' bottom: '{layer.bottom[0]}' top: '{layer.top[0]}'"
        if layer.type == "ValueTransformation":
            lines.append(f"{blobs} type: 'Power' power_param {{ shift: -0.5 }}")
        elif layer.type == "Pooling":
            lines.append(f"{blobs} type: 'Pooling' pooling_param {{ kernel_size: 2 stride: 2 }}")
        elif layer.type == "Concat":
            (up, skip), offset = layer.bottom, (bottoms[1].length(tile_px) - bottoms[0].length(tile_px)) / 2
            crop = f"bottom: '{skip}' bottom: '{up}' top: '{skip}_crop' crop_param {{ offset: {offset} }}"
            lines += [
                f"name: 'crop_{skip}' type: 'Crop' {crop}",
                f"{blobs} bottom: '{skip}_crop' type: 'Concat'",
            ]
        else:
            lines.append(as_text(layer))
    return "".join(f"layer {{ {line} }}\n" for line in lines)


def input_layer(name: str, side_px: int) -> str:
    shape = f"shape {{ dim: [1, 1, {side_px}, {side_px}] }}"
    return f"name: '{name}' type: 'Input' top: '{name}' input_param {{ {shape} }}"


def in_caffe(
    environment: Path, network: Network, windows: np.ndarray, steps: int
) -> tuple[float, float, np.ndarray]:
    """Seconds for all tiles and for one training step, and the first tile's scores."""
    tile_px = windows.shape[-1]
    net, labels = stock_prototxt(network.graph, tile_px), input_layer("labels", tile_px - 2 * MARGIN_PX)
    loss = "name: 'loss' type: 'SoftmaxWithLoss' bottom: 'score' bottom: 'labels' top: 'loss'"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "windows.npy", windows)
        write_weights(folder / "weights.h5", network.layer_weights())
        (folder / "predict.prototxt").write_text(net)
        (folder / "train.prototxt").write_text(f"{net}layer {{ {labels} }} layer {{ {loss} }}")
        solver = new_message("Solver", net="train.prototxt", solver_mode="CPU", **SOLVER)
        (folder / "solver.prototxt").write_text(as_text(solver))
        command = [str(environment.absolute() / "bin/python"), "-c", IN_CAFFE, str(steps)]
        output = subprocess.check_output(command, cwd=folder, env={**os.environ, "GLOG_minloglevel": "2"})
        predicting_s, step_s = json.loads(output)
        return predicting_s, step_s, np.load(folder / "scores.npy")


def plain_loop(weights: LayerWeights, windows: np.ndarray) -> float:
    """Seconds for the network as one would write it down, in float32."""
    layers = {name: [torch.tensor(array) for array in arrays] for name, arrays in weights.items()}

    def forward(window: np.ndarray) -> torch.Tensor:
        convolutions, maps, skips = iter(layers.values()), torch.from_numpy(window)[None] - 0.5, []
        for level in range(9):
            if level > 4:
                maps = F.leaky_relu(F.conv_transpose2d(maps, *next(convolutions), stride=2), 0.1)
                skip = skips.pop()
                cut = (skip.shape[-1] - maps.shape[-1]) // 2
                maps = torch.cat([maps, skip[..., cut:-cut, cut:-cut]], dim=1)
            for _ in range(2):
                maps = F.leaky_relu(F.conv2d(maps, *next(convolutions)), 0.1)
            if level < 4:
                skips.append(maps)
                maps = F.max_pool2d(maps, 2)
        return F.conv2d(maps, *next(convolutions))

    with torch.inference_mode():
        forward(windows[0])
        return timed(lambda: [forward(window) for window in windows])


def here(
    network: Network, image: np.ndarray, window: np.ndarray, device: Device
) -> tuple[float, int, np.ndarray]:
    """Seconds for the image, the operations that its tiles take, and its scores."""
    inference = Inference(frozen_copy(network, device), device)
    inference.window_scores(window)
    start, passes = time.perf_counter(), inference.passes(image.shape)
    scores = inference.scores(image[None], passes)
    seconds = time.perf_counter() - start
    with FlopCounterMode(display=False) as counter:
        without_weights = Network(network.graph, 1)
        for tile in passes[0][1]:
            shape = [part.stop - part.start for part in tile.window]
            without_weights(torch.empty(1, 1, *shape, device="meta"))
    return seconds, counter.get_total_flops(), scores


def matrix_rate(device: Device) -> float:
    """The best FLOP/s of several large matrix products."""
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE).to(device.dtype)
    return 2 * MATRIX_SIDE**3 / min(timed(lambda: matrix @ matrix) for _ in range(5))


def step_here(net: Message, image: np.ndarray, device: Device, steps: int) -> float:
    """Seconds for a training step, augmentation included."""
    network, ones = Network(graph_of(net, 2, "benchmark"), 1).initialize(0), np.ones_like(image)
    targets = Targets((image > 0.5).astype(np.int32), ones, ones)
    source = source_of(image[None], targets, device, np.random.default_rng(0))
    solver, augmentation = new_message("Solver", **SOLVER), augmentation_of(net, network, 1)
    fitter = ClassicFitter(network, solver, augmentation, [source], device)
    seconds = [timed(lambda step=step: take_step(fitter, 0, step, 0)) for step in range(steps + 1)]
    return float(np.median(seconds[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment", type=Path, help="conda-forge's caffe")
    parser.add_argument("--side", type=int, default=2048, help="of the image")
    parser.add_argument("--tile", type=int, default=540, help="the original's input tile: 188 + 16 n")
    parser.add_argument("--tiles", type=int, default=4, help="to time in caffe and in the loop")
    parser.add_argument("--steps", type=int, default=3, help="training steps to time")
    given = parser.parse_args()

    net = paper_network(Architecture((4, 4), dropout=0))
    tile = find_layer(net, "CreateDeformation").create_deformation_param
    tile.ny = tile.nx = given.tile
    network = Network(graph_of(net, 2, "benchmark"), 1).initialize(0)
    image = np.random.default_rng(0).random((given.side, given.side), np.float32)
    windows, megapixels = windows_of(image, given.tile), image.size / 1e6

    timed_windows = windows[: given.tiles]
    share = len(timed_windows) / len(windows)
    print(f"caffe and the loop are timed on {len(timed_windows)} of their {len(windows)} equal tiles.")
    caffe_s, caffe_step_s, expected = in_caffe(given.environment, network, timed_windows, given.steps)
    caffe_s /= share
    print(f"BVLC caffe: {megapixels / caffe_s:.3f} Mpx/s, training step {caffe_step_s:.2f} s", flush=True)
    plain_s = plain_loop(network.layer_weights(), timed_windows) / share
    print(f"Plain PyTorch loop, float32: {megapixels / plain_s:.3f} Mpx/s", flush=True)
    for device in dict.fromkeys(choose_device("cpu", precision) for precision in ("auto", "float32")):
        seconds, operations, scores = here(network, image, windows[0], device)
        rate, best_rate = operations / seconds, matrix_rate(device)
        step_s, side = step_here(net, image, device, given.steps), min(expected.shape[-1], given.side)
        ours, theirs = scores[:, :side, :side], expected[:, :side, :side]
        print(
            f"Here, {device}: {megapixels / seconds:.3f} Mpx/s, {caffe_s / seconds:.1f} times caffe and "
            f"{plain_s / seconds:.1f} times the loop; training step {step_s:.2f} s, "
            f"{caffe_step_s / step_s:.1f} times caffe. "
            f"With its tiles' margins the network runs at {rate / 1e9:.0f} GFLOP/s, {rate / best_rate:.0%} "
            f"of a matrix product's {best_rate / 1e9:.0f}. "
            "In the first tile, scores differ from caffe's by at most "
            f"{np.abs(ours - theirs).max():.1e}, and {np.mean(ours.argmax(0) == theirs.argmax(0)):.2%} "
            "of the classes agree."
        )


if __name__ == "__main__":
    main()
