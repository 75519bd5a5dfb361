"""Starting a network from the weights of another."""

from collections.abc import Mapping

import torch

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.caffemodel import LayerWeights
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.unet.classic.network import Network


@torch.no_grad()
def inherit(
    network: Network, weights: LayerWeights, source: str, rows: Mapping[int, int] | None = None
) -> None:
    """Copy what fits into an initialised network, layer by layer name, and say what does not.

    `rows` gives the old class of each new one that has one. By default the leading classes are kept.
    """
    layers, fresh = list(network.layer_parameters()), []
    for layer, parameters in layers:
        arrays = [torch.tensor(array) for array in weights.get(layer.name, ())]
        if not arrays or [a.shape[2:] for a in arrays] != [p.shape[2:] for p in parameters]:
            fresh.append(layer.name)
            continue
        by_class = rows is not None and layer is layers[-1][0] and layer.type == "Convolution"
        if arrays[0].shape != parameters[0].shape and not by_class:
            old, new = (" x ".join(map(str, each[0].shape[:2])) for each in (arrays, parameters))
            say(f"{layer.name} has {old} kernels in {source} and {new} here: the leading ones are kept.")
        if layer is layers[0][0]:
            # With no weight at first, a new channel does not disturb what has been learnt.
            parameters[0][:, arrays[0].shape[1] :] = 0
        for parameter, array in zip(parameters, arrays, strict=True):
            shared = [slice(min(sizes)) for sizes in zip(parameter.shape, array.shape, strict=True)]
            if rows is not None and by_class:
                for row, old_row in rows.items():
                    parameter[row : row + 1][*shared] = array[old_row : old_row + 1][*shared]
            else:
                parameter[*shared] = array[*shared]
    if len(fresh) == len(layers):
        raise InputError(
            f"No layer of {source} fits {network.graph.source}. Choose other weights, or start without any."
        )
    if fresh:
        say(f"{source} has no weights that fit {', '.join(fresh)}: they start afresh.")


def class_rows(names: tuple[str, ...], old_names: tuple[str, ...], source: str) -> dict[int, int]:
    """For `inherit`: classes are matched by name, and a single class with a single class."""
    if len(names) == len(old_names) == 1:
        return {0: 0, 1: 1}
    if fresh := [name for name in names if name not in old_names]:
        say(f"{source} does not know {', '.join(fresh)}, which will be learnt afresh.")
    if dropped := [name for name in old_names if name not in names]:
        say(f"{source} also knows {', '.join(dropped)}, which these images lack and the new model will not.")
    return {0: 0} | {row: old_names.index(n) + 1 for row, n in enumerate(names, 1) if n in old_names}
