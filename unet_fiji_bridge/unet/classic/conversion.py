"""Between a classic model and the Freiburg plugin's pair of files."""

import hashlib
from pathlib import Path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.caffemodel import LayerWeights, read_weights
from unet_fiji_bridge.freiburg.modeldef import ModelDefinition, read_modeldef
from unet_fiji_bridge.unet.classic.description import Description, description_of, network_of
from unet_fiji_bridge.unet.classic.network import Network, channels_of
from unet_fiji_bridge.unet.classic.settings import NORMALIZATIONS, Preprocessing, TargetSettings
from unet_fiji_bridge.unet.weights import weights_of
from unet_fiji_bridge.values.labels import DEFAULT_CLASS
from unet_fiji_bridge.values.model import Model


def from_freiburg(definition_path: Path, weights_path: Path) -> Model:
    definition = read_modeldef(definition_path)
    description, weights = described(definition), read_weights(weights_path, definition.ident)
    graph = description.graph(definition_path.name)
    network = Network(graph, channels_of(graph, weights)).load(weights, weights_path.name)
    count = network.classes - 1
    if not count:
        raise InputError(f"{definition_path} has one output channel. A model needs background and a class.")
    names = definition.class_names[1:]
    if len(set(names)) != count or not all(names):
        names = (DEFAULT_CLASS,) if count == 1 else tuple(f"Class {n}" for n in range(1, count + 1))
    return Model(
        "classic",
        "objects",
        names,
        network.channels,
        definition.dims,
        description.preprocessing.voxel_size_um,
        description.model_dump(),
        weights_of(network),
        name=definition_path.name,
    )


def described(definition: ModelDefinition) -> Description:
    return Description(
        net_prototxt=definition.model_prototxt,
        solver_prototxt=definition.solver_prototxt,
        input_blob=definition.input_blob_name,
        padding=definition.padding,
        preprocessing=Preprocessing.of(definition),
        targets=TargetSettings.of(definition),
    )


def to_freiburg(model: Model) -> tuple[ModelDefinition, LayerWeights]:
    description, network, name = description_of(model), network_of(model), Path(model.name).stem
    geometry, targets = network.geometry, description.targets
    # The plugin remembers a model's settings under its ident, so two models should not share one.
    digest = hashlib.sha256(b"".join(array.tobytes() for array in model.arrays.values())).hexdigest()
    definition = ModelDefinition(
        ident=f"unet-fiji-{digest[:16]}",
        name=name,
        description=f"{model.dims}D U-Net for {', '.join(model.class_names)}",
        model_prototxt=description.net_prototxt,
        solver_prototxt=description.solver_prototxt,
        input_blob_name=description.input_blob,
        padding=description.padding,
        normalization_type=NORMALIZATIONS.index(description.preprocessing.normalization),  # type: ignore[arg-type]
        element_size_um=description.preprocessing.freiburg_size_um,
        downsample_factor=geometry.step,
        pad_input_px=geometry.pad_input,
        pad_output_px=geometry.output_for(geometry.pad_input),
        class_names=("Background", *model.class_names),
        disk_radius_px=round(targets.disk_radius_px),
        background_weight=targets.background_weight,
        balance_sigma_px=targets.balance_sigma_px,
        border_weight=targets.border_weight,
        border_sigma_px=targets.border_sigma_px,
    )
    return definition, network.layer_weights()
