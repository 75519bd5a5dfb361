"""Writing a model in another program's format."""

from pathlib import Path
from typing import Literal

from unet_fiji_bridge.commands.models import ModelSource, model_paths, open_model
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, refuse_overwriting, replacing
from unet_fiji_bridge.freiburg.caffemodel import write_weights
from unet_fiji_bridge.freiburg.modeldef import write_modeldef
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.unet.classic.conversion import to_freiburg
from unet_fiji_bridge.unet.classic.description import description_of


def export(model: ModelSource, output: PathLike, *, format: Literal["freiburg"]) -> list[Path]:
    """Write a classic model as the Freiburg plugin's definition and weights, and return their paths.

    `output` is the definition's file, such as cells.modeldef.h5, or a folder for both.
    """
    if format != "freiburg":
        raise InputError(f"--format must be freiburg, not {format!r}.")
    opened = open_model(model)
    if opened.method != "classic":
        raise InputError(
            f"{opened.name} is a {opened.method} model, which the Freiburg plugin cannot run. "
            "Train one with --method classic."
        )
    paths = _freiburg_paths(Path(output), Path(opened.name).stem)
    refuse_overwriting(paths, model_paths(model))
    definition, weights = to_freiburg(opened)
    with replacing(paths[0]) as partial:
        write_modeldef(partial, definition)
        write_weights(paths[1], weights)
    say(f"Saved {paths[0]} and {paths[1]}.")

    description = description_of(opened)
    if None in description.preprocessing.element_size_um:
        say("Its unknown pixel size is written as 1 µm. In the plugin, use it on images without a scale.")
    if description.min_size_px or description.preprocessing.antialias:
        say("The plugin has no smallest object size and no antialiasing, so its results can differ.")
    return paths


def _freiburg_paths(output: Path, model_stem: str) -> list[Path]:
    if output.is_dir() or output.suffix.lower() != ".h5":
        output /= f"{model_stem}.modeldef.h5"
    stem = output.stem.removesuffix(".modeldef").removesuffix(".caffemodel")
    weights = output.with_name(f"{stem}.caffemodel.h5")
    return [output.with_name(f"{stem}.modeldef.h5") if output == weights else output, weights]
