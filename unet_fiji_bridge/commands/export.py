"""Writing a model in another program's format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from unet_fiji_bridge.commands.models import ModelSource, model_paths, open_model
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, check_writable, earlier_paths, refuse_overwriting
from unet_fiji_bridge.freiburg.caffemodel import write_weights
from unet_fiji_bridge.freiburg.modeldef import write_modeldef
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.results.saving import saving
from unet_fiji_bridge.unet.classic.conversion import to_freiburg
from unet_fiji_bridge.unet.classic.description import description_of
from unet_fiji_bridge.values.model import Model


def export(model: ModelSource, output: PathLike, *, format: Literal["bioimageio", "freiburg"]) -> list[Path]:
    """Write a model for another program, and return the paths. `output` is a file or a folder.

    bioimageio: a U-Net as a package for deepImageJ and ilastik, such as cells.zip.
    freiburg: a classic model as the plugin's definition, such as cells.modeldef.h5, and its weights.
    """
    writers = {"bioimageio": _as_bioimageio, "freiburg": _as_freiburg}
    if format not in writers:
        raise InputError(f"--format must be {' or '.join(writers)}, not {format!r}.")
    return writers[format](open_model(model), Path(output), model_paths(model))


def _as_bioimageio(model: Model, output: Path, inputs: Sequence[PathLike]) -> list[Path]:
    if model.method not in ("fast", "classic"):
        raise InputError(
            f"{model.name} is a {model.method} model, and a bioimage.io package can only hold a network. "
            "Train one with --method fast."
        )
    if output.is_dir() or not output.suffix:
        output /= f"{Path(model.name).stem}.zip"
    if output.suffix.lower() != ".zip":
        raise InputError(
            f"A bioimage.io package is a zip file, and {output} is none. Give a name ending in .zip."
        )
    refuse_overwriting([output], inputs)
    check_writable(output)
    try:
        import bioimageio.spec  # noqa: F401
    except ImportError:
        raise InputError(
            'This format needs an optional library. Install it: pip install "unet-fiji-bridge[bioimageio]"'
        ) from None
    from unet_fiji_bridge.commands.bioimageio_package import write_package

    with _keeping_earlier([output], output.stem) as (package,):
        write_package(model, package)
    say(f"Saved {output}. It gives maps and not ROIs; its README says what they are.")
    return [output]


def _as_freiburg(model: Model, output: Path, inputs: Sequence[PathLike]) -> list[Path]:
    if model.method != "classic":
        raise InputError(
            f"{model.name} is a {model.method} model, which the Freiburg plugin cannot run. "
            "Train one with --method classic."
        )
    paths = _freiburg_paths(output, Path(model.name).stem)
    refuse_overwriting(paths, inputs)
    definition, weights = to_freiburg(model)
    with _keeping_earlier(paths, paths[1].name.removesuffix(".caffemodel.h5")) as places:
        write_modeldef(places[0], definition)
        write_weights(places[1], weights)
    say(f"Saved {paths[0]} and {paths[1]}.")

    description = description_of(model)
    if None in description.preprocessing.element_size_um:
        say("Its unknown pixel size is written as 1 µm. In the plugin, use it on images without a scale.")
    if description.min_size_px or description.preprocessing.antialias:
        say("The plugin has no smallest object size and no antialiasing, so its results can differ.")
    return paths


@contextmanager
def _keeping_earlier(paths: Sequence[Path], stem: str) -> Iterator[list[Path]]:
    """What has these names may be the only copy of a model, such as the one that was fine-tuned."""
    with saving(paths) as places:
        yield places
        for path, earlier in zip(paths, earlier_paths(paths, stem), strict=True):
            if path.is_file():
                path.rename(earlier)
                say(f"The earlier {path.name} is kept as {earlier}.")


def _freiburg_paths(output: Path, model_stem: str) -> list[Path]:
    if output.is_dir() or output.suffix.lower() != ".h5":
        output /= f"{model_stem}.modeldef.h5"
    stem = output.stem.removesuffix(".modeldef").removesuffix(".caffemodel")
    weights = output.with_name(f"{stem}.caffemodel.h5")
    return [output.with_name(f"{stem}.modeldef.h5") if output == weights else output, weights]
