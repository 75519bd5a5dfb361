"""Training a model on annotated images."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from unet_fiji_bridge.annotations.sources import Data, Source
from unet_fiji_bridge.annotations.summary import describe
from unet_fiji_bridge.commands.data import as_meant, listed, read_data
from unet_fiji_bridge.commands.methods import DEFAULT_METHOD, METHODS, method_of
from unet_fiji_bridge.commands.models import ModelSource, model_paths, open_model
from unet_fiji_bridge.commands.options import DeviceOptions, TrainOptions, checked, part_of
from unet_fiji_bridge.commands.splitting import class_counts, data_sets_of, hold_out
from unet_fiji_bridge.commands.suitability import is_grey, with_channels
from unet_fiji_bridge.commands.training_files import claimed, save_trained, training_files
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, refuse_overwriting
from unet_fiji_bridge.model_file import load_model
from unet_fiji_bridge.reporting import counted, say
from unet_fiji_bridge.values.jobs import Budget, TrainingJob
from unet_fiji_bridge.values.labels import Example
from unet_fiji_bridge.values.model import Model

_TRAINING_IMAGES_SCORED = 4


def train(
    data: Data | Source,
    output: PathLike | None = None,
    *,
    validation: Data | Source | None = None,
    from_: ModelSource | None = None,
    **options: Unpack[TrainOptions],
) -> Model:
    """Train on a folder or file, an (image, labels) pair of arrays, or a list of any of these.

    Without `validation`, some of the images are held out for it. `from_` is a model to fine-tune.
    With `output`, the model is saved there, and a plot of its curves beside it. An earlier model or a
    stopped training at that output is kept under another name.

    >>> train("annotated/", "model.h5", minutes=5)  # doctest: +SKIP
    """
    given = checked(options, TrainOptions)
    if "minutes" in given and "steps" in given:
        raise InputError("Give either --minutes or --steps, not both.")
    budget = Budget(given.get("minutes"), given.get("steps"))
    files = None if output is None else training_files(output)
    if "weights" in given and from_ is None:
        raise InputError(
            "--weights needs the Freiburg model definition that they belong to. Give it with --from."
        )
    base = None if from_ is None else open_model(from_, given.get("weights"))
    if given.get("resume"):
        given["method"] = _stopped_method(files and files.checkpoint, given)
    method = _method_name(given, base)

    data_sets, held_out = _read(data, validation, given)
    if not METHODS[method].points_are_objects:
        _refuse_mixture([example for data_set in (*data_sets, held_out) for example in data_set])
    job = TrainingJob(
        data_sets,
        held_out or data_sets[0][:_TRAINING_IMAGES_SCORED],
        budget,
        seed=given.get("seed", 0),
        base=base,
        checkpoint_path=files and files.checkpoint,
        resume=given.get("resume", False),
        options={name: given[name] for name in METHODS[method].options if name in given},
        **part_of(given, DeviceOptions),
    )
    if files is None:
        return METHODS[method].train(job)
    inputs = [path for example in (*job.examples, *held_out) for path in example.files]
    models = [source for source in (from_, given.get("weights"), given.get("network")) if source]
    refuse_overwriting(files, [*inputs, *(model_paths(models) if models else ())])
    # Loaded now, so that the time that it takes is inside the budget.
    import_module("unet_fiji_bridge.evaluation.curves")
    with claimed(files, job.resume):
        return save_trained(METHODS[method].train(job), files)


def _stopped_method(checkpoint: Path | None, given: Mapping[str, Any]) -> str:
    if checkpoint is None or not checkpoint.exists():
        raise InputError(
            f"There is nothing to resume: {checkpoint or 'a checkpoint'} does not exist. "
            "Leave out --resume, or give the same output as in the stopped training."
        )
    stopped = load_model(checkpoint)
    method_of(stopped)
    if given.get("method", stopped.method) != stopped.method:
        raise InputError(f"{checkpoint} is a {stopped.method} training. Leave out --method, or --resume.")
    return stopped.method


def _method_name(given: Mapping[str, Any], base: Model | None) -> str:
    default = base.method if base else "classic" if "network" in given else DEFAULT_METHOD
    name: str = given.get("method", default)
    if base and (base.method != name or name not in METHODS):
        raise InputError(f"{base.name} is a {base.method} model, and cannot be fine-tuned as {name}.")
    foreign = {option for other in METHODS.values() for option in other.options} - METHODS[name].options
    if unusable := sorted(foreign & given.keys()):
        raise InputError(f"--{unusable[0].replace('_', '-')} does not apply to --method {name}.")
    return name


def _read(
    data: Data | Source, validation: Data | Source | None, given: Mapping[str, Any]
) -> tuple[list[list[Example]], list[Example]]:
    """The training data sets, and the validation images if there can be any."""
    as_read = read_data(data, given)
    examples = as_meant(as_read, given)
    say(describe(examples))
    _check_learnable(examples)
    first = examples[0]
    channels = 1 if all(map(_has_one_colour, examples)) else first.image.channels

    def alike(others: Sequence[Example]) -> list[Example]:
        return [replace(e, image=with_channels(e.image, channels, f"{first.image.name} has")) for e in others]

    data_sets = data_sets_of(alike(examples), listed(data))
    if validation is None:
        data_sets, held_out = hold_out(data_sets)
    else:
        others = read_data(validation, {**given, "dims": first.labels.dims}, as_read[0].labels.class_names)
        held_out = alike(as_meant(others, given))
        if unknown := held_out[0].labels.class_names[len(first.labels.class_names) :]:
            raise InputError(
                f"The validation images have the class {unknown[0]}, which the training images lack."
            )
    if held_out:
        say(f"Validating on {counted(len(held_out), 'image')} that the training does not see.")
    else:
        say(
            "There are too few images to hold one out. Scores on training images are better than on new ones."
        )
    return data_sets, held_out


def _has_one_colour(example: Example) -> bool:
    return example.image.channels == 1 or is_grey(example.image)


def _check_learnable(examples: Sequence[Example]) -> None:
    if not np.any([class_counts(example) for example in examples]):
        raise InputError(
            f"There is nothing to learn: {examples[0].image.name} and any other images hold only background "
            "and `ignore`. Outline or mark some objects."
        )


def _refuse_mixture(examples: Sequence[Example]) -> None:
    with_points = next((example for example in examples if len(example.labels.points)), None)
    with_outlines = next((example for example in examples if example.labels.instances.any()), None)
    if with_points and with_outlines:
        other = "also" if with_outlines is with_points else f"{with_outlines.image.name} has"
        raise InputError(
            f"{with_points.image.name} has points, and {other} outlines. A fast model learns one of the two: "
            "remove the other, train two models, or use --method classic."
        )
