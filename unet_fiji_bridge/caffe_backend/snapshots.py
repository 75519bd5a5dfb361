"""Saving and restoring a training in caffe's own two files."""

from pathlib import Path

import numpy as np

from unet_fiji_bridge.caffe_backend.log import log
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.caffemodel import SolverState, write_solver_state, write_weights
from unet_fiji_bridge.freiburg.schema import Message
from unet_fiji_bridge.unet.checkpoints import optimizer_arrays, restore_optimizers
from unet_fiji_bridge.unet.classic.fitter import ClassicFitter
from unet_fiji_bridge.unet.classic.solver import MOMENTS


def save_snapshot(fitter: ClassicFitter, solver: Message, iteration: int) -> None:
    weights, state = (
        f"{solver.snapshot_prefix}_iter_{iteration}.{k}.h5" for k in ("caffemodel", "solverstate")
    )
    arrays = optimizer_arrays(fitter.optimizers)
    history = [
        arrays.get(key, np.zeros(shape, np.float32)) for key, shape in _history(fitter, solver).items()
    ]
    write_weights(weights, fitter.network.layer_weights())
    write_solver_state(state, SolverState(iteration, weights, history))
    log(f"Snapshotting to HDF5 file {weights}")


def weights_path(state: SolverState, state_path: Path) -> Path:
    """Beside the state if they are there, so that a process folder may be moved."""
    beside = state_path.with_name(Path(state.weights_path).name or "weights")
    return beside if beside.exists() else Path(state.weights_path)


def restore_solver(fitter: ClassicFitter, solver: Message, state: SolverState, state_path: Path) -> None:
    shapes = _history(fitter, solver)
    if [array.shape for array in state.history] != list(shapes.values()):
        raise InputError(f"{state_path} belongs to another network or solver. Choose this job's snapshot.")
    arrays = dict(zip(shapes, state.history, strict=True))
    if solver.type == "Adam":
        arrays |= {f"{key.rpartition('/')[0]}/step": np.array(state.iteration, np.float32) for key in shapes}
    restore_optimizers(fitter.optimizers, arrays)


def _history(fitter: ClassicFitter, solver: Message) -> dict[str, tuple[int, ...]]:
    """In caffe's order: each array's name among the optimiser's, and its shape."""
    return {
        f"0/{index}/{moment}": tuple(parameter.shape)
        for moment in MOMENTS[solver.type]
        for index, parameter in enumerate(fitter.network.parameters())
    }
