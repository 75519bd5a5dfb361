"""Training a classic model: from a prototxt, another model or a checkpoint."""

from dataclasses import replace

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.unet.checkpoints import TrainingState, load_checkpoint
from unet_fiji_bridge.unet.classic import planning
from unet_fiji_bridge.unet.classic.description import description_of, network_of
from unet_fiji_bridge.unet.classic.finetuning import class_rows, inherit
from unet_fiji_bridge.unet.classic.learner import ClassicLearner
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.devices import Device, choose_device
from unet_fiji_bridge.unet.trainer import Trainer, new_state, resumed
from unet_fiji_bridge.values.jobs import Budget, TrainingJob
from unet_fiji_bridge.values.model import Finds, Model

_FIXED_ONCE_STARTED = (
    *planning.ARCHITECTURE_OPTIONS,
    "network",
    "optimizer",
    "element_size",
    "normalization",
)
# The paper takes 10,000 to 50,000 steps from scratch.
_FEW_STEPS = 2000


def train(job: TrainingJob) -> Model:
    device = choose_device(job.device, job.precision, job.examples[0].labels.dims)
    if "network" in job.options:
        # A checkpoint keeps the options as JSON, where a path is text.
        job = replace(job, options={**job.options, "network": str(job.options["network"])})
    job, model, network, state = (
        _resumed(job) if job.resume else _new(replace(job, budget=_budget(job, device)))
    )
    weights = sum(parameter.numel() for parameter in network.parameters())
    say(f"Training a classic {model.dims}D U-Net of {weights:,} weights for {job.budget} on {device}.")

    learner = ClassicLearner(job, model, network, device)
    trainer = Trainer(learner, job, state)
    trainer.run()
    learner.tune_min_size()
    if trainer.steps < _FEW_STEPS and not job.base and not job.budget.steps:
        say(
            f"That was {trainer.steps} steps, and the paper takes 10,000 or more from scratch. If the scores "
            "are low, train for longer, with a smaller --width and --levels, or with --method fast."
        )
    return replace(learner.model(), curves=state.curves)


def _new(job: TrainingJob) -> tuple[TrainingJob, Model, Network, TrainingState]:
    description, first = planning.planned(job), job.examples[0]
    model = Model(
        "classic",
        _finds(job),
        first.labels.class_names,
        first.image.channels,
        first.labels.dims,
        description.preprocessing.voxel_size_um,
        description.model_dump(),
        arrays={},
    )
    network = Network(description.graph(planning.network_source(job)), model.channels).initialize(job.seed)
    if base := job.base:
        rows = class_rows(model.class_names, base.class_names, base.name)
        inherit(network, network_of(base).layer_weights(), base.name, rows)
    return job, model, network, new_state(job)


def _resumed(job: TrainingJob) -> tuple[TrainingJob, Model, Network, TrainingState]:
    model, state = load_checkpoint(job, _finds(job))
    for name in _FIXED_ONCE_STARTED:
        if name in job.options and job.options[name] != state.position.options.get(name):
            raise InputError(
                f"{model.name} was started with another --{name.replace('_', '-')}. "
                "Leave out that option, or leave out --resume."
            )
    job = resumed(job, state)
    description = planning.with_options(description_of(model), job.options, model.name)
    return job, replace(model, settings=description.model_dump()), network_of(model), state


def _finds(job: TrainingJob) -> Finds:
    """Beside outlines, points are learnt as small round objects."""
    return "objects" if any(example.labels.instances.any() for example in job.examples) else "points"


def _budget(job: TrainingJob, device: Device) -> Budget:
    if job.budget.minutes or job.budget.steps:
        return job.budget
    minutes = (5 if job.base else 20) * (1 if device.is_cuda else 3)
    say(f"No --minutes or --steps given: the paper's method gets {minutes} minutes on this device.")
    return replace(job.budget, minutes=minutes)
