"""The files of one training, which never cost the user an earlier model or a stopped training."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from unet_fiji_bridge.annotations.folders import CURVES_ENDING
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, check_writable, earlier_paths, replacing, sole_writer
from unet_fiji_bridge.model_file import save_model
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.model import Model


class TrainingFiles(NamedTuple):
    model: Path
    curves: Path
    checkpoint: Path


def training_files(output: PathLike) -> TrainingFiles:
    """Checked now, so that no training is run in vain."""
    if not isinstance(output, str | os.PathLike):
        raise InputError(
            f"The second argument of train is the model file to write, and not a {type(output).__name__}. "
            'Give images and their labels as one pair: train((images, labels), "model.h5").'
        )
    output = Path(output)
    if output.suffix.lower() not in (".h5", ".hdf5") or output.is_dir():
        raise InputError(f"Cannot save a model as {output}. Give it a file name that ends in .h5.")
    files = TrainingFiles(output, output.with_suffix(CURVES_ENDING), output.with_suffix(".checkpoint.h5"))
    for path in files:
        check_writable(path)
    return files


@contextmanager
def claimed(files: TrainingFiles, resume: bool) -> Iterator[None]:
    """For as long as one training runs. Unless it resumes a stopped one, that is set aside."""
    with sole_writer(files.model):
        if resume or not files.checkpoint.exists():
            yield
            return
        aside = _unused(files)
        files.checkpoint.rename(aside.checkpoint)
        say(
            f"Starting afresh. The stopped training is kept as {aside.checkpoint}: "
            f"to go on with it, train with -o {aside.model} --resume."
        )
        try:
            yield
        except InputError:
            if not files.checkpoint.exists():
                aside.checkpoint.rename(files.checkpoint)
                say(f"The stopped training is {files.checkpoint} again.")
            raise


def save_trained(model: Model, files: TrainingFiles) -> Model:
    """Returns the model under its file's name."""
    from unet_fiji_bridge.evaluation.curves import plot_curves  # matplotlib is slow to load

    model = replace(model, name=files.model.name)
    if files.model.exists():
        # Copied and not moved, so that there is no moment without a model.
        with replacing(earlier := _unused(files).model) as partial:
            shutil.copyfile(files.model, partial)
        say(f"The earlier {files.model.name} is kept as {earlier}.")
    save_model(model, files.model)
    files.checkpoint.unlink(missing_ok=True)
    if model.curves:
        with replacing(files.curves) as partial:
            plot_curves(model.curves).savefig(partial)
    say(f"Saved {files.model}" + (f", and its curves as {files.curves}." if model.curves else "."))
    return model


def _unused(files: TrainingFiles) -> TrainingFiles:
    return TrainingFiles(*earlier_paths(files, files.model.stem))
