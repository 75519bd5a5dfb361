"""Training a fast model: from a plan, another model or a checkpoint."""

from dataclasses import replace

import numpy as np
import torch

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.unet.checkpoints import load_checkpoint
from unet_fiji_bridge.unet.devices import Device, choose_device
from unet_fiji_bridge.unet.fast import planning
from unet_fiji_bridge.unet.fast.finetuning import inherit
from unet_fiji_bridge.unet.fast.learner import FastLearner
from unet_fiji_bridge.unet.fast.network import Network
from unet_fiji_bridge.unet.fast.prediction import network_of
from unet_fiji_bridge.unet.fast.settings import Settings, Thresholds, settings_of
from unet_fiji_bridge.unet.trainer import Trainer, new_state, resumed
from unet_fiji_bridge.values.jobs import Budget, TrainingJob
from unet_fiji_bridge.values.model import Model
from unet_fiji_bridge.values.scaling import common_voxel_size

_LEARNING_RATE = 0.015
_FINE_TUNING_RATE = 0.006
# Any faster, and a minute on a few objects wipes out what the base model knew.
_GENTLE_RATE = 0.002


def train(job: TrainingJob) -> Model:
    device = choose_device(job.device, job.precision, job.examples[0].labels.dims)
    if job.resume:
        model, state = load_checkpoint(job)
        job, network = resumed(job, state), network_of(model)
    else:
        options = {"learning_rate": _learning_rate(job), **job.options}
        job = replace(job, budget=_budget(job, device), options=options)
        model, state = _planned(job, device), new_state(job)
        network = _new_network(model, job)
    say(f"Training a fast {model.dims}D U-Net for {job.budget} on {device}.")

    learner = FastLearner(job, model, network, device)
    Trainer(learner, job, state).run()
    learner.tune_thresholds()
    return replace(learner.model(), curves=state.curves)


def _learning_rate(job: TrainingJob) -> float:
    base, first = job.base, job.examples[0]
    if base is None or base.finds != job.finds:
        return _LEARNING_RATE
    names = set(first.labels.class_names)
    is_new = first.image.channels > base.channels or (len(names) > 1 and not names <= set(base.class_names))
    return _FINE_TUNING_RATE if is_new or not planning.has_few_annotations(job) else _GENTLE_RATE


def _budget(job: TrainingJob, device: Device) -> Budget:
    if job.budget.minutes or job.budget.steps:
        return job.budget
    minutes = (2 if device.is_cuda else 6) * (job.examples[0].labels.dims - 1)
    minutes //= 2 if job.base or planning.has_few_annotations(job) else 1
    say(f"No --minutes or --steps given: {minutes} minutes suit these data and this device.")
    return replace(job.budget, minutes=minutes)


def _planned(job: TrainingJob, device: Device) -> Model:
    """A model that lacks only its weights."""
    examples, first = job.examples, job.examples[0]
    dims, voxel_size_um = first.labels.dims, common_voxel_size([example.image for example in examples])
    if job.finds == "points":
        scale = planning.plan_point_scale(examples, voxel_size_um, job.options.get("disk_radius"))
    else:
        scale = planning.plan_object_scale(examples, voxel_size_um)
    if scale.zoom[2] != 1:
        say(f"The network sees the images at {scale.zoom[2]:.0%}, which suits the size of the {job.finds}.")

    if job.base is None:
        slices = round(float(np.median([example.image.grid[1] for example in examples])) * scale.zoom[0])
        architecture = planning.plan_architecture(dims, scale, slices, device)
    elif job.base.dims == dims:
        architecture = settings_of(job.base).architecture
    else:
        raise InputError(
            f"{job.base.name} is a {job.base.dims}D model, but the annotations are {dims}D. "
            f"Give --dims {job.base.dims}, or leave out --from."
        )
    settings = Settings(architecture=architecture, scale=scale, thresholds=Thresholds()).model_dump()
    return Model(
        "fast", job.finds, first.labels.class_names, first.image.channels, dims, voxel_size_um, settings, {}
    )


def _new_network(model: Model, job: TrainingJob) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(job.seed)
        network = Network(
            settings_of(model).architecture, model.channels, len(model.class_names), model.finds
        )
    if job.base:
        inherit(network, model, job.base)
    return network
