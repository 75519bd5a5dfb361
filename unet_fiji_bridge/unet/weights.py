"""A network's weights as plain arrays, and back."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from torch import nn

from unet_fiji_bridge.model_file import damaged_model
from unet_fiji_bridge.values.model import Model

Arrays = Mapping[str, NDArray[Any]]
_Network = TypeVar("_Network", bound=nn.Module)


def weights_of(network: nn.Module) -> Arrays:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def set_weights(network: nn.Module, arrays: Arrays) -> None:
    network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})


def restored(build: Callable[[], _Network], model: Model) -> _Network:
    """The network that `build` makes, with the model's weights. Memory is taken only if they fit it."""
    with torch.device("meta"):
        network = build()
    for name, expected in network.state_dict().items():
        if name not in model.arrays or model.arrays[name].shape != expected.shape:
            raise damaged_model(model.name, f"its weights {name} are missing or do not fit its network")
    tensors = {
        name: torch.tensor(model.arrays[name], dtype=expected.dtype)
        for name, expected in network.state_dict().items()
    }
    network.load_state_dict(tensors, assign=True)
    return network
