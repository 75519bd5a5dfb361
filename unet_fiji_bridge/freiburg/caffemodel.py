"""Caffe's weights (`.caffemodel.h5`, `.caffemodel`) and solver states (`.solverstate.h5`)."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.freiburg.modeldef import entry_values, file_kind, fixed_length
from unet_fiji_bridge.freiburg.schema import new_message
from unet_fiji_bridge.hdf5 import new_hdf5, open_hdf5

LayerWeights = Mapping[str, Sequence[NDArray[np.float32]]]
"""For each layer that has any: its kernel, and then its bias."""

_MAX_PROTOBUF_BYTES = 2**31


class SolverState(NamedTuple):
    iteration: int
    weights_path: str
    history: Sequence[NDArray[np.float32]]
    """The first moment of every parameter, and then for Adam the second."""


def read_weights(path: PathLike, ident: str | None = None) -> LayerWeights:
    """`ident` is the definition's. Weights that name another one are refused."""
    weights = _binary_weights(Path(path)) or _hdf5_weights(path, ident)
    for name, arrays in weights.items():
        if not all(np.isfinite(array).all() for array in arrays):
            raise InputError(f"{path} has NaN or infinite weights in {name}. Use an earlier snapshot.")
    return weights


def write_weights(path: PathLike, weights: LayerWeights) -> None:
    with new_hdf5(path) as file:
        for name, arrays in weights.items():
            _write_numbered(file.create_group(f"data/{name}"), arrays)


def read_solver_state(path: PathLike) -> SolverState:
    with open_hdf5(path) as file:
        if file_kind(file) != "solver state":
            raise InputError(f"{path} is not a solver state. Choose the snapshot's .solverstate.h5 file.")
        iteration, weights_path = (entry_values(file, name)[0] for name in ("iter", "learned_net"))
        return SolverState(int(iteration), str(weights_path), _read_numbered(file["history"]))


def write_solver_state(path: PathLike, state: SolverState) -> None:
    with new_hdf5(path) as file:
        file["iter"], file["current_step"] = np.array([[state.iteration], [0]], np.int32)
        file["learned_net"] = fixed_length(state.weights_path)
        _write_numbered(file.create_group("history"), state.history)


def _hdf5_weights(path: PathLike, ident: str | None) -> LayerWeights:
    weights = {}

    def collect(name: str, entry: h5py.HLObject) -> None:
        if isinstance(entry, h5py.Group) and (arrays := _read_numbered(entry)):
            weights[name] = arrays

    with open_hdf5(path) as file:
        if file_kind(file) != "weights":
            raise InputError(f"{path} holds no caffe weights. Choose the model's .caffemodel.h5 file.")
        if ident and ".unet-ident" in file and (own := entry_values(file, ".unet-ident")[0]) != ident:
            raise InputError(f"{path} belongs to the model {own}, not to {ident}. Choose a matching pair.")
        # A slash in a layer's name makes nested groups.
        file["data"].visititems(collect)
    return weights


def _binary_weights(path: Path) -> LayerWeights:
    """Empty for any other file, so that the HDF5 reader says what is wrong with it."""
    with suppress(OSError, DecodeError, ValueError):
        if path.is_file() and not h5py.is_hdf5(path) and path.stat().st_size < _MAX_PROTOBUF_BYTES:
            return {
                layer.name: [np.frombuffer(b.data, "<f4").reshape(tuple(b.shape.dim)) for b in layer.blobs]
                for layer in new_message("StoredNet").FromString(path.read_bytes()).layer
                if layer.blobs
            }
    return {}


def _read_numbered(group: h5py.Group) -> list[NDArray[np.float32]]:
    arrays: list[NDArray[np.float32]] = []
    while isinstance(entry := group.get(str(len(arrays))), h5py.Dataset):
        arrays.append(np.asarray(entry.astype(np.float32)[()]))
    return arrays


def _write_numbered(group: h5py.Group, arrays: Sequence[NDArray[np.float32]]) -> None:
    for index, array in enumerate(arrays):
        group[str(index)] = array
