"""Export the arrays that the paper's method trains on."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from unet_fiji_bridge.annotations.options import AnnotationOptions, check_options
from unet_fiji_bridge.annotations.sources import Source, read_example
from unet_fiji_bridge.commands.blob_options import BlobOptions
from unet_fiji_bridge.commands.options import part_of
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, refuse_overwriting
from unet_fiji_bridge.freiburg.blob_file import Blobs, Conversion, write_blobs
from unet_fiji_bridge.freiburg.modeldef import file_kind, read_modeldef
from unet_fiji_bridge.hdf5 import MAX_BYTES, open_hdf5
from unet_fiji_bridge.reporting import reporter, say
from unet_fiji_bridge.unet.classic.preprocessing import network_inputs
from unet_fiji_bridge.unet.classic.rescaling import plan_rescaling
from unet_fiji_bridge.unet.classic.settings import NORMALIZATIONS, Preprocessing, TargetSettings
from unet_fiji_bridge.unet.classic.targets import make_targets
from unet_fiji_bridge.unet.fields import fields_of
from unet_fiji_bridge.values.labels import Example


def blobs(
    image: Source, *, model: PathLike, output: PathLike | None = None, **options: Unpack[BlobOptions]
) -> Blobs:
    """Data, labels and weights of one annotated image, with the settings of a `.modeldef.h5`.

    Options override the model's settings. With `output`, the arrays are also written as the plugin would.
    """
    check_options(options, BlobOptions)
    definition = read_modeldef(model)
    if options.get("dims") not in (None, definition.dims):
        raise InputError(f"{model} is a {definition.dims}D model. Leave out --dims, or choose another model.")
    preprocessing = Preprocessing.of(definition).with_options(options)
    settings = TargetSettings.of(definition).with_options(options)

    options["dims"] = definition.dims
    example = read_example(image, **part_of(options, AnnotationOptions))
    if output is not None:
        refuse_overwriting([output], [model, *example.files])
        _refuse_other_kind(Path(output))
    names = _class_order(example, options.get("classes"), definition.class_names[1:])
    result = _convert(replace(example, labels=example.labels.in_classes(names)), preprocessing, settings)

    numbered = ", ".join(f"{index} {name}" for index, name in enumerate(result.conversion.class_names))
    say(f"{example.image.name}: data of shape {result.data.shape}, with labels {numbered}.")
    if not result.weights.any():
        say(f"{example.image.name}: every weight is 0, so nothing can be learnt from these arrays.")
    if output is not None:
        write_blobs(output, result)
    return result


def _refuse_other_kind(output: Path) -> None:
    """Models and weights end in .h5 too."""
    if output.is_file() and output.stat().st_size:
        with suppress(InputError), open_hdf5(output) as file:
            if file_kind(file) == "blobs":
                return
        raise InputError(f"{output} exists and holds no training arrays. Choose another output.")


def _class_order(example: Example, given: str | Sequence[str] | None, models: Sequence[str]) -> Sequence[str]:
    found = example.labels.class_names
    if not given:
        return models if set(found) <= set(models) else found
    given = [name.strip() for name in given.split(",")] if isinstance(given, str) else given
    if not set(found) <= set(given):
        raise InputError(f"{example.image.name} has the classes {', '.join(found)}. List each in --classes.")
    return given


def _convert(example: Example, preprocessing: Preprocessing, settings: TargetSettings) -> Blobs:
    image = example.image
    rescaling = plan_rescaling(image, preprocessing)
    parts = fields_of(image.grid, preprocessing.dims)
    needed_bytes = 4 * len(parts) * (image.channels + 3) * math.prod(rescaling.shape)
    if needed_bytes > MAX_BYTES:
        raise InputError(
            f"The arrays for {image.name} would take {needed_bytes / 2**30:.0f} GB, and the limit is "
            f"{MAX_BYTES / 2**30:.0f} GB. Check its pixel size, or crop it to the annotated part."
        )

    data = np.empty((len(parts), image.channels, *rescaling.shape), np.float32)
    labels, weights, density = np.empty((3, len(parts), 1, *rescaling.shape), np.float32)
    inputs = network_inputs(image, rescaling, preprocessing)
    with reporter().task("Computing weights") as progress:
        for at, (field, pixels) in enumerate(zip(parts, inputs, strict=True)):
            data[at] = pixels
            labels[at], weights[at], density[at] = make_targets(example.labels, field, rescaling, settings)
            progress((at + 1) / len(parts))

    conversion = Conversion(
        element_size_um=preprocessing.freiburg_size_um,
        class_names=("Background", *example.labels.class_names),
        normalization_type=NORMALIZATIONS.index(preprocessing.normalization),
        background_weight=settings.background_weight,
        balance_sigma_px=settings.balance_sigma_px,
        border_weight=settings.border_weight,
        border_sigma_px=settings.border_sigma_px,
    )
    return Blobs(data, labels, weights, density, conversion)
