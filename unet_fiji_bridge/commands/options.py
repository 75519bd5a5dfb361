"""The options of the commands that train and run models. `--help` shows these docstrings."""

from collections.abc import Mapping
from math import inf
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, TypedDict, get_args

from unet_fiji_bridge.annotations.options import (
    AnnotationOptions,
    ImageOptions,
    check_options,
    documented_with,
)
from unet_fiji_bridge.commands.classic_options import ClassicOptions
from unet_fiji_bridge.errors import InputError

_MAY_BE_ZERO = {
    "seed",
    "min_size",
    "ignore_radius",
    "dropout",
    "momentum",
    "rotation",
    "tilt",
    "elastic_sigma_px",
    "intensity_change",
    "background_weight",
    "balance_sigma_px",
    "border_weight",
    "border_sigma_px",
    "ridge_width_px",
}


class DeviceOptions(TypedDict, total=False):
    """Where to compute.

    Args:
        device: cpu, cuda, cuda:1 and so on, or mps. By default the fastest that is there.
            segment and detect take several: cuda:0,cuda:1.
        precision: auto uses bfloat16 where the hardware has it.
    """

    device: str | None
    precision: Literal["auto", "float32"] | None


@documented_with(DeviceOptions)
class ModelOptions(DeviceOptions, total=False):
    """How to run a model.

    Args:
        weights: The .caffemodel.h5 for a Freiburg model definition.
        average: Average over four mirrorings or quarter turns: a little better, four times as slow.
        combine: How several models act together. An intersection keeps what all of them find.
        min_size: The smallest object, in pixels or voxels. By default what the training chose.
        diameter: Across a typical object, the short way, in pixels. The general model measures it by itself.
    """

    weights: Path | None
    average: Literal["none", "mirror", "rotate"] | None
    combine: Literal["mean", "intersection"] | None
    min_size: float | None
    diameter: float | None


@documented_with(ModelOptions, ImageOptions)
class PredictOptions(ModelOptions, ImageOptions, total=False):
    """How to run a model on images."""


@documented_with(PredictOptions)
class DetectOptions(PredictOptions, total=False):
    """How to detect.

    Args:
        scheduler: The address of a Dask scheduler, whose workers then share the files and blocks.
    """

    scheduler: str | None


@documented_with(DetectOptions)
class SegmentOptions(DetectOptions, total=False):
    """How to segment.

    Args:
        probabilities: Also give each class's probability at every pixel.
        roi_set: Also write the ROIs as a zip for the ROI Manager.
        labels_format: Of the label image and the probabilities. By default zarr for OME-Zarr input.
    """

    probabilities: bool | None
    roi_set: bool | None
    labels_format: Literal["tiff", "zarr"] | None


@documented_with(DeviceOptions, AnnotationOptions, ClassicOptions)
class TrainOptions(DeviceOptions, AnnotationOptions, ClassicOptions, total=False):
    """How to train.

    Args:
        minutes: How long the whole command may take. By default it is chosen from data and device.
        steps: So many batches instead. With the same seed, a CPU run then repeats exactly.
        resume: Go on with the stopped training that has this output.
        weights: The .caffemodel.h5, if --from is a Freiburg model definition.
        method: fast (the default) trains in minutes, classic is the paper's, multicellseg is for wounds.
        colocalize: A,B,C,DISTANCE: points of A and B this close, in pixels or as 2um, become one of C.
        drawn: For wound assays: what the ROIs outline, if their names do not say it.
        patch_size: For multicellseg: the side of a patch, in pixels. Default: 20.
        seed: For the starting weights and the patches. Default: 0.
        learning_rate: Instead of the method's own.
        disk_radius: For points: about the radius of the things marked, in pixels.
        ignore_radius: For points: the background this close to one is left unknown, in pixels.
        match_distance: For points: how far off a found one may be in validation, in pixels. Default: 5.
    """

    minutes: float | None
    steps: int | None
    resume: bool | None
    weights: Path | None
    method: Literal["fast", "classic", "multicellseg"] | None
    colocalize: str | None
    drawn: Literal["wound", "cells"] | None
    patch_size: int | None
    seed: int | None
    learning_rate: float | None
    disk_radius: float | None
    ignore_radius: float | None
    match_distance: float | None


def checked(options: Mapping[str, Any], known: type) -> dict[str, Any]:
    """The options that were given, once they are known to make sense."""
    check_options(options, known)
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        kind = get_args(known.__annotations__[name])[0]
        if kind in (int, float):
            is_number = isinstance(value, Integral if kind is int else Real)
            if not (is_number and 0 <= value < inf and (value or name in _MAY_BE_ZERO)):
                least = "from 0" if name in _MAY_BE_ZERO else "above 0"
                number = "a whole number" if kind is int else "a number"
                raise InputError(f"--{name.replace('_', '-')} must be {number} {least}, not {value!r}.")
    return given


def part_of(options: Mapping[str, Any], known: type) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name in known.__annotations__}
