"""What a classic model's file holds beside its weights."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from unet_fiji_bridge.freiburg.graph import Graph, graph_of
from unet_fiji_bridge.freiburg.prototxt import parse_prototxt
from unet_fiji_bridge.freiburg.schema import Message
from unet_fiji_bridge.model_file import damaged_model, parsed_settings
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.classic.settings import Preprocessing, TargetSettings
from unet_fiji_bridge.unet.weights import restored
from unet_fiji_bridge.values.model import Model

Padding = Literal["mirror", "zero"]


class Description(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    net_prototxt: str
    """The layers, and also the tile size and the augmentation of the training."""
    solver_prototxt: str
    input_blob: str
    padding: Padding = "mirror"
    preprocessing: Preprocessing
    targets: TargetSettings = TargetSettings()
    min_size_px: Annotated[float, Field(ge=0)] = 0
    """Smaller objects are dropped. In model pixels or voxels."""

    def net(self, source: str) -> Message:
        return parse_prototxt(self.net_prototxt, "Net", source)

    def graph(self, source: str) -> Graph:
        return graph_of(self.net(source), self.preprocessing.dims, source, self.input_blob)


def description_of(model: Model) -> Description:
    description = parsed_settings(model, Description)
    if description.preprocessing.dims != model.dims:
        raise damaged_model(model.name, f"its pixel size is not {model.dims}D")
    return description


def network_of(model: Model) -> Network:
    network = restored(lambda: Network(description_of(model).graph(model.name), model.channels), model)
    if network.classes != len(model.class_names) + 1:
        raise damaged_model(model.name, "its classes do not fit its network")
    return network
