"""From a training job to the net, the solver and the settings of its model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.geometry import geometry_of
from unet_fiji_bridge.freiburg.graph import check_trainable, find_layer, graph_of
from unet_fiji_bridge.freiburg.modeldef import read_modeldef
from unet_fiji_bridge.freiburg.paper_network import (
    INPUT_BLOB,
    Architecture,
    curves,
    paper_network,
    with_training_layers,
)
from unet_fiji_bridge.freiburg.prototxt import as_text, read_prototxt
from unet_fiji_bridge.freiburg.schema import Message, new_message
from unet_fiji_bridge.unet.classic.conversion import described
from unet_fiji_bridge.unet.classic.description import Description, description_of
from unet_fiji_bridge.unet.classic.layers import MAX_CHANNELS
from unet_fiji_bridge.unet.classic.settings import Preprocessing
from unet_fiji_bridge.values.jobs import TrainingJob
from unet_fiji_bridge.values.scaling import calibration_factors, common_voxel_size

ARCHITECTURE_OPTIONS = ("levels", "width", "dropout")
_MAX_LEVELS = 8
_LEVELS = {2: (4, 4), 3: (3, 4, 4)}
_OUTPUT_TILE = {2: (164, 164), 3: (12, 52, 52)}
_SOLVERS = {
    "adam": {"type": "Adam", "base_lr": 1e-4, "momentum": 0.9, "momentum2": 0.999},
    "sgd": {"type": "SGD", "base_lr": 1e-3, "momentum": 0.99},
}
_DECAY_FACTOR = 0.1


def planned(job: TrainingJob) -> Description:
    """For a new training."""
    options, first = job.options, job.examples[0]
    start, source = _start(job), network_source(job)
    if start.preprocessing.dims != first.labels.dims:
        raise InputError(
            f"{source} is {start.preprocessing.dims}D, but the annotations are {first.labels.dims}D. "
            f"Give --dims {start.preprocessing.dims}, or choose another model."
        )
    net, input_blob = start.net(source), start.input_blob
    check_trainable(net, source)
    if find_layer(net, "CreateDeformation") is None:
        net, input_blob = with_training_layers(start.graph(source)), INPUT_BLOB
    graph = graph_of(net, first.labels.dims, source, input_blob)
    graph.convolutions[-1].convolution_param.num_output = len(first.labels.class_names) + 1
    preprocessing = _for_these_images(start.preprocessing, job).with_options(options)
    start = start.model_copy(
        update={"net_prototxt": as_text(net), "input_blob": input_blob, "preprocessing": preprocessing}
    )
    return with_options(start, {"tile_size": _tile_size(preprocessing, job), **options}, source)


def with_options(description: Description, options: Mapping[str, Any], source: str) -> Description:
    """With those that may still change once there are weights."""
    net = description.net(source)
    _set_augmentation(net, description, options, source)
    return description.model_copy(
        update={
            "net_prototxt": as_text(net),
            "solver_prototxt": as_text(_solver(options)),
            "preprocessing": description.preprocessing.with_options(options),
            "targets": description.targets.with_options(options),
            "min_size_px": 0,
        }
    )


def network_source(job: TrainingJob) -> str:
    return str(job.options.get("network") or (job.base.name if job.base else "the paper's U-Net"))


def _start(job: TrainingJob) -> Description:
    options, dims = job.options, job.examples[0].labels.dims
    shaping = {name: options[name] for name in ARCHITECTURE_OPTIONS if name in options}
    if shaping and (job.base or "network" in options):
        raise InputError(f"{network_source(job)} has its own layers. Leave out --{next(iter(shaping))}.")
    if "network" in options and Path(options["network"]).is_file() and h5py.is_hdf5(options["network"]):
        return described(read_modeldef(options["network"]))
    if "network" in options:
        net = read_prototxt(options["network"], "Net")
    elif job.base:
        return description_of(job.base)
    else:
        levels = _per_axis(options.get("levels", _LEVELS[dims]), dims, "levels")
        if max(levels) > _MAX_LEVELS or options.get("dropout", 0) >= 1:
            raise InputError(f"--levels can be {_MAX_LEVELS} at most, and --dropout must be below 1.")
        if options.get("width", 1) << max(levels) > MAX_CHANNELS:
            raise InputError(f"That is over {MAX_CHANNELS} channels. Choose a smaller --width or --levels.")
        net = paper_network(Architecture(levels, **{k: v for k, v in shaping.items() if k != "levels"}))
    layers = {"net_prototxt": as_text(net), "input_blob": graph_of(net, dims, network_source(job)).input_blob}
    if job.base:
        return description_of(job.base).model_copy(update=layers)
    as_they_are = Preprocessing((None,) * dims, uncalibrated_um=None)
    return Description.model_validate({**layers, "solver_prototxt": "", "preprocessing": as_they_are})


def _for_these_images(start: Preprocessing, job: TrainingJob) -> Preprocessing:
    """A model keeps its pixel size where the images can be rescaled to it, and otherwise takes theirs."""
    own = common_voxel_size([example.image for example in job.examples])[-start.dims :]
    sizes = zip(start.element_size_um, own, strict=True)
    kept = (size if size and (theirs or start.uncalibrated_um) else theirs for size, theirs in sizes)
    return replace(start, element_size_um=tuple(kept))


def _tile_size(preprocessing: Preprocessing, job: TrainingJob) -> tuple[int, ...]:
    """A tile beyond the images would only add their mirror images."""
    dims = preprocessing.dims
    shapes = [
        np.multiply(e.image.grid[1:], calibration_factors(e.image, preprocessing.voxel_size_um, dims))
        for e in job.examples
    ]
    return tuple(np.minimum(np.max(shapes, axis=0)[-dims:], _OUTPUT_TILE[dims]).astype(int).tolist())


def _set_augmentation(
    net: Message, description: Description, options: Mapping[str, Any], source: str
) -> None:
    dims = description.preprocessing.dims
    if (layer := find_layer(net, "CreateDeformation")) is not None:
        settings = layer.create_deformation_param
        settings.batch_size = min(options.get("batch_size", settings.batch_size), 2**31)
        if "tile_size" in options:
            geometry = geometry_of(description.graph(source))
            output = geometry.output_at_least(_per_axis(options["tile_size"], dims, "tile-size"))
            for field, length in zip(("nz", "ny", "nx")[-dims:], geometry.input_for(output), strict=True):
                setattr(settings, field, length)
        if "tilt" in options and dims == 2:
            raise InputError("--tilt is for 3D models. Leave it out, or give --dims 3.")
        for angles_deg, sign in ((settings.random_rotate_from.v, -1), (settings.random_rotate_to.v, 1)):
            angles_deg.extend([0] * (2 * dims - 3 - len(angles_deg)))
            if "rotation" in options:
                angles_deg[0] = sign * options["rotation"]
            if "tilt" in options:
                angles_deg[1:] = [sign * options["tilt"]] * 2
        if "elastic_spacing_px" in options:
            settings.random_elastic_grid_spacing.v[:] = [min(options["elastic_spacing_px"], 2**30)] * dims
        if "elastic_sigma_px" in options:
            settings.random_elastic_deform_magnitude.v[:] = [options["elastic_sigma_px"]] * dims
        if "mirror" in options:
            settings.random_mirror_flag.v[:] = [int(options["mirror"])] * dims
    if "intensity_change" in options:
        if (layer := find_layer(net, "ValueAugmentation")) is None:
            raise InputError(f"{source} has no ValueAugmentation layer. Leave out --intensity-change.")
        if options["intensity_change"] > 1:
            raise InputError("--intensity-change can be 1 at most, or dark and bright could change places.")
        layer.value_augmentation_param.CopyFrom(curves(options["intensity_change"]))


def _solver(options: Mapping[str, Any]) -> Message:
    solver = new_message(
        "Solver",
        **_SOLVERS[options.get("optimizer", "adam")],
        lr_policy="fixed",
        display=1,
        snapshot_format="HDF5",
    )
    solver.base_lr = options.get("learning_rate", solver.base_lr)
    solver.momentum = options.get("momentum", solver.momentum)
    if options.get("decay_factor", 0) > 1 or ("decay_factor" in options and "decay_every" not in options):
        raise InputError("--decay-factor can be 1 at most, and needs --decay-every.")
    if "decay_every" in options:
        solver.lr_policy, solver.stepsize = "step", min(options["decay_every"], 2**30)
        solver.gamma = options.get("decay_factor", _DECAY_FACTOR)
    return solver


def _per_axis(given: Any, dims: int, option: str) -> tuple[int, ...]:
    parts = [str(part).strip() for part in np.ravel(given.split(",") if isinstance(given, str) else given)]
    if len(parts) not in (1, dims) or not all(part.isdecimal() and len(part) < 6 for part in parts):
        axes = ",".join("zyx"[-dims:])
        raise InputError(f"--{option} takes one whole number, or {dims} for {axes}. Got {given}.")
    return tuple(map(int, parts * (dims // len(parts))))
