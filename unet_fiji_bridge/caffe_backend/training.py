"""`train`: the classic method's steps, with caffe's log lines and snapshots between them."""

import math
import threading
import time
from argparse import Namespace
from pathlib import Path

import numpy as np
import torch

from unet_fiji_bridge.caffe_backend import snapshots
from unet_fiji_bridge.caffe_backend.data import Frame, check_frames, read_frames
from unet_fiji_bridge.caffe_backend.devices import device_for
from unet_fiji_bridge.caffe_backend.log import log
from unet_fiji_bridge.caffe_backend.validation import validate
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import check_writable
from unet_fiji_bridge.freiburg.caffemodel import read_solver_state, read_weights
from unet_fiji_bridge.freiburg.graph import check_trainable, find_layer, graph_of, unusable_network
from unet_fiji_bridge.freiburg.prototxt import read_prototxt
from unet_fiji_bridge.freiburg.schema import TEST, Message, enum_name
from unet_fiji_bridge.unet.classic.augmentation import augmentation_of
from unet_fiji_bridge.unet.classic.finetuning import inherit
from unet_fiji_bridge.unet.classic.fitter import ClassicFitter, source_of
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.classic.solver import check_solver
from unet_fiji_bridge.unet.trainer import take_step

# The plugin polls every 0.1 s, and stops reading as soon as it sees that the process has ended.
_SECONDS_TO_BE_READ = 0.5


def train(flags: Namespace, cancelled: threading.Event) -> None:
    solver = read_prototxt(flags.solver, "Solver")
    check_solver(solver, str(flags.solver))
    solver.snapshot_prefix = solver.snapshot_prefix or str(flags.solver.with_suffix(""))
    check_writable(solver.snapshot_prefix)
    net = read_prototxt(solver.net, "Net")
    fitter, first = _prepared(flags, solver, net)
    tiles = _validation_tiles(solver, net, fitter.network)

    iteration = first
    while not cancelled.is_set():
        if tiles and iteration % solver.test_interval == 0:
            validate(fitter, net, tiles, iteration)
        if iteration >= solver.max_iter:
            break
        started = time.monotonic()
        loss = take_step(fitter, _seed(solver), iteration, iteration / solver.max_iter)
        _log_loss(iteration, float(loss), started, shown=solver.display and iteration % solver.display == 0)
        iteration += 1
        if solver.snapshot and iteration % solver.snapshot == 0 and iteration < solver.max_iter:
            snapshots.save_snapshot(fitter, solver, iteration)
    if iteration == solver.max_iter:
        # The plugin draws the last validation loss only with another training loss.
        started = time.monotonic()
        with torch.no_grad():
            _log_loss(iteration, float(fitter.loss(np.random.default_rng(iteration), 1)), started)
    snapshots.save_snapshot(fitter, solver, iteration)
    log("Optimization Done." if iteration >= solver.max_iter else "Optimization stopped early.")
    time.sleep(_SECONDS_TO_BE_READ)


def _prepared(flags: Namespace, solver: Message, net: Message) -> tuple[ClassicFitter, int]:
    """With the iteration to start at."""
    check_trainable(net, solver.net)
    if (layer := find_layer(net, "HDF5Data")) is None:
        raise unusable_network(solver.net, "it has no HDF5Data layer to train on")
    frames = read_frames(layer)
    pixels = frames[0].pixels
    network = Network(graph_of(net, pixels.ndim - 1, solver.net), len(pixels))
    check_frames(frames, network, with_margins=False)

    state = read_solver_state(flags.snapshot) if flags.snapshot else None
    if state:
        path = snapshots.weights_path(state, flags.snapshot)
        network.load(read_weights(path), path.name)
    else:
        network.initialize(_seed(solver))
        if flags.weights:
            inherit(network, read_weights(flags.weights), Path(flags.weights).name)

    asks_for_gpu = solver.HasField("solver_mode") and enum_name(solver, "solver_mode") == "GPU"
    device = device_for(flags.gpu or ("0" if asks_for_gpu else None), flags.precision, network.graph.dims)
    rng = np.random.default_rng(_seed(solver))
    sources = list(filter(None, (source_of(frame.pixels, frame.targets, device, rng) for frame in frames)))
    if not sources:
        raise InputError("Every pixel of the training images is ignored. Annotate some objects.")
    augmentation = augmentation_of(net, network, frames[0].z_spacing_px)
    fitter = ClassicFitter(network, solver, augmentation, sources, device)
    if state:
        snapshots.restore_solver(fitter, solver, state, flags.snapshot)
    return fitter, state.iteration if state else 0


def _validation_tiles(solver: Message, net: Message, network: Network) -> list[Frame]:
    layer = find_layer(net, "HDF5Data", TEST)
    tiles = read_frames(layer) if layer is not None and solver.test_interval else []
    check_frames(tiles, network, with_margins=True)
    return tiles


def _log_loss(iteration: int, loss: float, started: float, shown: bool = True) -> None:
    if not math.isfinite(loss):
        raise InputError(f"The training diverged at iteration {iteration}. Choose a lower learning rate.")
    if shown:
        seconds = max(time.monotonic() - started, 1e-6)
        log(f"Iteration {iteration} ({1 / seconds:.3f} iter/s, {seconds:.3f}s/1 iters), loss = {loss:.6f}")


def _seed(solver: Message) -> int:
    return int(max(solver.random_seed, 0))
