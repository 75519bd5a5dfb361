"""Measuring how a wound closes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from unet_fiji_bridge.annotations.folders import OVERLAY_ENDING
from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.annotations.options import ImageOptions
from unet_fiji_bridge.annotations.sources import open_image
from unet_fiji_bridge.annotations.wounds import Drawn, drawn_in
from unet_fiji_bridge.commands.batches import Images, Input, do_each, each_answer, input_files, inputs_of
from unet_fiji_bridge.commands.models import SHIPPED_MODELS, Models, model_paths, open_predictor
from unet_fiji_bridge.commands.options import checked, part_of
from unet_fiji_bridge.commands.suitability import predict
from unet_fiji_bridge.commands.wound_options import WoundOptions
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, check_writable, refuse_overwriting
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.results.guards import refuse_losing, saving_result
from unet_fiji_bridge.results.overlay_file import write_overlay
from unet_fiji_bridge.results.receipts import Source
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.results.wound_frames import Frame, measure_wounds, time_points
from unet_fiji_bridge.results.wounds import WoundSeries, series_paths
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.model import Model
from unet_fiji_bridge.values.roi import Roi

SHIPPED_MODEL = SHIPPED_MODELS / "wound.h5"


@dataclass
class _Growing:
    """A series, while its images are read one at a time."""

    stems: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    rois: list[Roi] = field(default_factory=list)
    frame_interval_s: float | None = None


_AllGrowing = dict[Path | str | None, _Growing]
"""A stack's by its stem, and that of single images by their folder."""


def wound(
    images: Images,
    output: PathLike | None = None,
    *,
    model: Models | None = None,
    **options: Unpack[WoundOptions],
) -> WoundSeries | list[WoundSeries]:
    """Outline the wound in each frame, and measure how it closes. Several series give a list.

    Each stack is a series, and so are the single images of each folder, in the order of their names.
    With `output`, each image's overlay and each series' table and plot are written into that folder.

    >>> wound("assay/", pixel_size=1.24, frame_interval=1800).closure_rates  # doctest: +SKIP
    """
    given, inputs = checked(options, WoundOptions), inputs_of(images)
    if model is None:
        model = SHIPPED_MODEL
        say(
            "The shipped wound model has seen only three DIC images. Check its outlines. If they are off, "
            "train on a few of your own with --method multicellseg."
        )
    read = [*input_files(inputs), *model_paths(model)]
    if output is not None:
        refuse_overwriting([_overlay_path(output, each) for each in inputs], read)
        for each in inputs:
            refuse_losing([_overlay_path(output, each)])
        check_writable(_overlay_path(output, inputs[0]))
    predictor = open_predictor(model, given)
    drawn = _drawn_by(predictor.model, given.get("drawn"))
    say(f"Measuring with {predictor.model.name} on {predictor.device_name}.")

    growing: _AllGrowing = defaultdict(_Growing)

    def measure(each: Input) -> None:
        image = _checked_axes(open_image(each.source, **part_of(given, ImageOptions)))
        series = growing[each.stem if time_points(image) > 1 else _folder_of(each)]
        result = predict(predictor, image)
        assert isinstance(result, Result)
        frames, pieces = measure_wounds(result, drawn, series.frames[-1].scratch if series.frames else None)
        source = Source.of(image)
        if output is not None:
            with saving_result([_overlay_path(output, each)], [source]) as (partial,):
                write_overlay(partial, image, pieces.rois)
        series.stems.append(each.stem)
        series.sources.append(source)
        series.frames += frames
        series.rois += pieces.rois
        series.frame_interval_s = series.frame_interval_s or image.frame_interval_s

    try:
        list(each_answer(inputs, measure))
    except InputError:
        _finished(_without_gaps(growing, inputs), output, read)
        raise
    finished = _finished(growing, output, read)
    return finished[0] if len(finished) == 1 else finished


def _folder_of(each: Input) -> Path | None:
    return each.path and each.path.absolute().parent


def _without_gaps(growing: _AllGrowing, inputs: Sequence[Input]) -> _AllGrowing:
    """Leaving an image out of a series would shift the times of all later ones."""
    measured = {stem for series in growing.values() for stem in series.stems}
    gaps = {_folder_of(each) for each in inputs if each.stem not in measured}
    for folder in gaps & growing.keys():
        say(f"The series in {folder or 'the list'} lacks an image, so it gets no table.")
    return {key: series for key, series in growing.items() if series.stems and key not in gaps}


def _finished(growing: _AllGrowing, output: PathLike | None, read: Sequence[PathLike]) -> list[WoundSeries]:
    finished = _named(growing)

    def finish(series: WoundSeries) -> None:
        _report(series)
        if output is not None:
            refuse_overwriting(series_paths(output, series.name), read)
            say("Saved {} and {}, beside the outlines.".format(*series.save(output)))

    do_each(finish, finished)
    return finished


def _overlay_path(output: PathLike, each: Input) -> Path:
    return Path(output) / f"{each.stem}{OVERLAY_ENDING}"


def _drawn_by(model: Model, told: Drawn | None) -> Drawn:
    if model.finds == "points" or model.dims == 3 or len(model.class_names) > 1:
        raise InputError(
            f"{model.name} is a {model.dims}D model for {model.finds} ({listing(model.class_names)}). "
            "Wounds need a 2D model trained on outlines of only the wound or only the cells."
        )
    named = drawn_in(model.class_names)
    if named and told and named != told:
        raise InputError(f"{model.name} outlines the {named}, but --drawn says {told}. Leave out --drawn.")
    if drawn := named or told:
        return drawn
    raise InputError(
        f"{model.name} outlines {model.class_names[0]}, which could be the wound or the cells. "
        "Say which with --drawn wound or --drawn cells."
    )


def _checked_axes(image: Image) -> Image:
    frames, slices, _, _ = image.grid
    if frames > 1 and slices > 1:
        raise InputError(
            f"{image.name} has {slices} slices in each frame, and a wound is measured in one. "
            "Keep the sharpest, with Image > Duplicate in Fiji."
        )
    if slices > 1:
        say(f"{image.name}: its {slices} slices are taken as time points.")
    return image


def _named(growing: _AllGrowing) -> list[WoundSeries]:
    """Each after its one image or else its folder, with a number where two would share their files."""
    finished: dict[str, WoundSeries] = {}
    for key, series in growing.items():
        name = key.resolve().name if isinstance(key, Path) else "images"
        name = series.stems[0] if len(series.stems) == 1 else name
        while name.casefold() in finished:
            name += f"_{len(finished) + 1}"
        finished[name.casefold()] = WoundSeries(
            name, series.frames, series.rois, series.frame_interval_s, series.sources
        )
    return list(finished.values())


def _report(series: WoundSeries) -> None:
    say(str(series))
    if not series.is_one_field:
        say(f"{series.name}: the images differ in size or calibration, so no closure is given.")
    if not any(frame.pixel_size_um for frame in series.frames):
        say(f"{series.name}: sizes are in pixels. For µm, give --pixel-size.")
    if series.closure_rates and not series.frame_interval_s:
        say(f"{series.name}: rates are per frame. For rates per hour, give --frame-interval in seconds.")
