"""`check_model_and_weights_h5` and `tiled_predict`."""

import itertools
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.caffe_backend import tiles
from unet_fiji_bridge.caffe_backend.arrays import read_arrays
from unet_fiji_bridge.caffe_backend.devices import device_for
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import refuse_overwriting
from unet_fiji_bridge.freiburg.caffemodel import read_weights
from unet_fiji_bridge.freiburg.graph import graph_of, output_blobs
from unet_fiji_bridge.freiburg.modeldef import ModelDefinition, read_memory_table, read_modeldef
from unet_fiji_bridge.freiburg.prototxt import parse_prototxt
from unet_fiji_bridge.hdf5 import new_hdf5
from unet_fiji_bridge.unet.classic.inference import Inference, frozen
from unet_fiji_bridge.unet.classic.network import Network, channels_of
from unet_fiji_bridge.unet.symmetries import SYMMETRIES
from unet_fiji_bridge.unet.tiling import Shape, Tile, Tiling

# The plugin's softmax overflows beyond about 88.
_MAX_LOGIT = 80


def check(flags: Namespace) -> None:
    definition = read_modeldef(flags.model)
    device_for(flags.gpu, flags.precision, definition.dims)
    _networks(definition, flags, flags.n_channels)


def tiled_predict(flags: Namespace) -> None:
    refuse_overwriting([flags.outfileH5], [flags.model, flags.weights])
    definition = read_modeldef(flags.model)
    device = device_for(flags.gpu, flags.precision, definition.dims)
    (data,), element_size_um = read_arrays(flags.infileH5, [definition.input_dataset_name])
    if data.ndim - 2 != definition.dims:
        raise InputError(
            f"{flags.infileH5} is {data.ndim - 2}D, but {flags.model} is {definition.dims}D. "
            "Choose another model."
        )
    symmetries = SYMMETRIES[flags.average or "none"]
    inferences = [
        Inference(frozen(network, device), device, definition.padding, symmetries)
        for network in _networks(definition, flags, data.shape[1])
    ]
    plans = [(each, each.passes(data.shape[2:], partial(_tiles, flags, each))) for each in inferences]
    count = sum(len(own) for _, passes in plans for _, own in passes)
    steps = itertools.product(range(1, len(data) + 1), range(1, count + 1))

    def show_progress() -> None:
        batch, tile = next(steps)
        print(f"Processing batch {batch}/{len(data)}, tile {tile}/{count}", flush=True)

    # The output replaces the input, and only once it is complete.
    with new_hdf5(flags.outfileH5) as file:
        for index, pixels in enumerate(data):
            for inference, passes in plans:
                scores = _within_range(inference.scores(pixels, passes, show_progress))
                name = inference.network.graph.output_blob
                dataset = file.require_dataset(name, (len(data), *scores.shape), np.float32)
                dataset[index] = scores
                dataset.attrs["element_size_um"] = element_size_um or definition.element_size_um


def _networks(definition: ModelDefinition, flags: Namespace, channels: int | None) -> list[Network]:
    """One for each output."""
    source, weights = flags.model.name, read_weights(flags.weights, definition.ident)
    net = parse_prototxt(definition.model_prototxt, "Net", source)
    graphs = [
        graph_of(net, definition.dims, source, definition.input_blob_name, blob)
        for blob in output_blobs(net, source)
    ]
    if channels is not None and channels < 1:
        raise InputError("-n_channels must be 1 or more.")
    return [
        Network(graph, channels or channels_of(graph, weights)).load(weights, Path(flags.weights).name)
        for graph in graphs
    ]


def _tiles(flags: Namespace, inference: Inference, shape: Shape) -> list[Tile]:
    """As caffe cuts them, since its scores depend on where each tile meets the pooling grid."""
    geometry = inference.network.geometry
    if flags.tile_size is not None:
        size = tiles.tile_of_size(geometry, flags.tile_size)
    elif flags.n_tiles is not None:
        size = tiles.tile_for_count(geometry, shape, flags.n_tiles)
    elif (memory_mb := flags.gpu_mem_available_MB) is not None:
        estimate = [(memory_mb * 2**20 / inference.bytes_per_voxel, memory_mb)]
        fitting_px = [pixels for pixels, mb in read_memory_table(flags.model) or estimate if mb <= memory_mb]
        size = tiles.tile_within(geometry, shape, max(fitting_px, default=0))
    else:
        return inference.seamless_tiles(shape)
    # What a tile has beyond the whole image changes no score, unless a layer pads.
    if not any(geometry.padded_rim):
        size = tuple(map(min, size, geometry.output_at_least(shape)))
    return Tiling(geometry.step, geometry.margin).abutting(shape, size)


def _within_range(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """Shifting all of a pixel's logits alike changes neither its class nor its probabilities."""
    highest = scores.max(axis=0)
    return np.asarray(scores - (highest - highest.clip(-_MAX_LOGIT, _MAX_LOGIT)))
