"""What each menu command fetches from Fiji, which Python function it calls, and what it shows."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import unet_fiji_bridge as bridge
from unet_fiji_bridge.annotations import folders
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji import annotated
from unet_fiji_bridge.fiji.arguments import Option, keywords, options_of
from unet_fiji_bridge.fiji.caller import Caller, OpenImage
from unet_fiji_bridge.fiji.corrections import is_untouched, with_their_count
from unet_fiji_bridge.fiji.jobs import Job, Request
from unet_fiji_bridge.fiji.macro_options import parse_options
from unet_fiji_bridge.imagej.images import read_rois_in
from unet_fiji_bridge.imagej.tiff_writing import write_derived, write_labels
from unet_fiji_bridge.reporting import reporting_to, say
from unet_fiji_bridge.results.objects import paint_objects
from unet_fiji_bridge.results.wounds import PLOT_ENDING
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Roi

_FIJI_OPTIONS = {
    "data": Option("Annotated TIFFs or their folder, instead of what is open. Can be given several times."),
    "mask": Option("The title of an open label image, or its file."),
    "labels": Option("Show the label image.", is_flag=True),
    "results": Option("Fill the Results table, in place of what it holds.", is_flag=True),
    "roi_manager": Option("Put the ROIs into the ROI Manager too.", is_flag=True),
}
_MANAGER = "manager"
"""As the value of `rois`, it names the ROI Manager."""


class Call(NamedTuple):
    fiji: Caller
    given: Mapping[str, Sequence[str]]
    """All the options, as text."""
    options: dict[str, Any]
    """Those of the Python function."""


class Command(NamedTuple):
    title: str
    """In Fiji's menu."""
    do: Callable[[Call], None]
    fiji_keys: tuple[str, ...] = ()
    positionals: int = 1


def run(job: Job, request: Request) -> None:
    command, fiji = COMMANDS[request.command], Caller(job, request)
    given = parse_options(request.options, {k: o.is_flag for k, o in macro_options(request.command).items()})
    # A choice in a dialog cannot be left empty.
    if given.get("method") == ["auto"]:
        del given["method"]
    # Users of other tools know a diameter of 0 as "automatic".
    if re.fullmatch(r"\s*0*\.?0*\s*", "".join(given.get("diameter", ()))):
        given.pop("diameter", None)
    with reporting_to(fiji):
        command.do(Call(fiji, given, keywords(request.command, given, command.positionals)))


def macro_options(name: str) -> dict[str, Option]:
    return {**{key: _FIJI_OPTIONS[key] for key in COMMANDS[name].fiji_keys}, **options_of(name)}


def _segment(call: Call) -> None:
    fiji, image = call.fiji, _image_to_mark(call)
    result = bridge.segment(image.path, **call.options)
    _show_rois(call, image, result.rois, result.image)
    if "results" in call.given:
        fiji.show_table(result.table)
    if "labels" in call.given:
        write_labels(
            path := fiji.new_file(".tif"), paint_objects(result.objects, result.image.grid), result.image
        )
        fiji.show_image(path, image.stem + folders.LABELS_ENDING)
    if result.probabilities is not None:
        write_derived(path := fiji.new_file(".tif"), result.probabilities, result.image, min=0, max=1)
        fiji.show_image(path, image.stem + folders.PROBABILITIES_ENDING)


def _detect(call: Call) -> None:
    image = _image_to_mark(call)
    found = bridge.detect(image.path, **call.options)
    _show_rois(call, image, found.rois, found.image)
    if "results" in call.given:
        call.fiji.show_table(found.table)


def _wound(call: Call) -> None:
    fiji, image = call.fiji, _image_to_mark(call)
    series = bridge.wound(image.path, **call.options)
    _show_rois(call, image, series.rois)
    fiji.show_table(series.table)
    if len(series.frames) > 1:
        series.figure().savefig(path := fiji.new_file(".png"))
        fiji.show_image(path, image.stem + PLOT_ENDING)


def _train(call: Call) -> None:
    if "output" not in call.options:
        raise InputError("No output was given. Name the model file to write, as in output=[model.h5].")
    if not call.given.keys() & {"data", "rois"} and (overlaid := annotated.open_images(call.fiji)):
        data = overlaid
    elif call.given.keys() >= {"host", "resume"} and "data" not in call.given and not call.fiji.has_image():
        # The server has the images of a training that is only picked up.
        data = []
    else:
        data = _annotated(call)
    bridge.train(data, **call.options)
    call.fiji.show_curves()


def _inspect(call: Call) -> None:
    data, *others = _annotated(call)
    if others:
        raise InputError("Annotations are checked for one image or one folder at a time. Give data once.")
    preview = call.options.setdefault("preview", call.fiji.new_file(".png"))
    bridge.inspect(data, **call.options)
    call.fiji.show_image(preview, f"{data.stem}.annotations.png")


def _evaluate(call: Call) -> None:
    data = _annotated(call)
    if "model" in call.given and not call.given.keys() & {"data", "rois"}:
        held = read_rois_in(data[0])
        if held.overlay and is_untouched(held):
            raise InputError(
                f"The ROIs of {data[0].name} are a model's result, so a score against them means nothing. "
                "Select an image that you have annotated or corrected, or save this one and give it as data."
            )
    evaluation = bridge.evaluate(data, **call.options)
    if "results" in call.given:
        call.fiji.show_table([{"image": name, **_flat(s.as_dict())} for name, s in evaluation.by_image])


def _embed(call: Call) -> None:
    if len(call.given.get("mask", ())) != 1:
        raise InputError("Name one mask, as in mask=[...]: the title of an open label image, or its file.")
    (name,) = call.given["mask"]
    image, titled = call.fiji.current_image(), call.fiji.images_titled(name)
    if len(titled) > 1:
        raise InputError(f"Several open images have the title {name}. Rename the mask.")
    if not titled and not Path(name).is_file():
        raise InputError(f"The mask {name} is neither an open image nor a file.")
    call.fiji.show_overlay(bridge.embed(image.path, titled[0].path if titled else name, **call.options))


def _extract(call: Call) -> None:
    image = call.fiji.current_image()
    output = call.options.setdefault("output", call.fiji.new_file(".tif"))
    bridge.extract(image.path, **call.options)
    call.fiji.show_image(output, image.stem + folders.LABELS_ENDING)


def _image_to_mark(call: Call) -> OpenImage:
    """The current image, once it is clear that the results have a place."""
    if "roi_manager" in call.given:
        if call.fiji.headless:
            raise InputError(
                "Without a display there is no ROI Manager. Use the overlay, which has the same ROIs."
            )
        if not is_untouched(call.fiji.roi_manager()):
            raise InputError(
                "The ROI Manager holds ROIs that you have drawn or corrected, and results are not mixed with "
                "them. Save and delete them, or leave out roi_manager."
            )
    return call.fiji.current_image()


def _show_rois(call: Call, opened: OpenImage, rois: Sequence[Roi], image: Image | None = None) -> None:
    rois = with_their_count(rois)
    if is_untouched(read_rois_in(opened.path), image):
        call.fiji.show_overlay(rois)
    else:
        say(f"{opened.path.name} has ROIs of your own, so the result is on a copy.")
        call.fiji.show_overlay(rois, opened.stem + folders.OVERLAY_ENDING)
    if "roi_manager" in call.given:
        call.fiji.show_in_manager(rois)


def _annotated(call: Call) -> list[Path]:
    """The given data, or the current image."""
    if call.given.get("rois") == [_MANAGER]:
        if "data" in call.given:
            raise InputError("The ROI Manager can annotate only the current image. Leave out data or rois.")
        del call.options["rois"]
        return [annotated.current_image_with_manager(call.fiji)]
    if "data" in call.given:
        return [Path(path) for path in call.given["data"]]
    return [call.fiji.current_image().path if "rois" in call.given else annotated.current_image(call.fiji)]


def _flat(scores: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in scores.items():
        flat |= _flat(value, f"{prefix}{name}_") if isinstance(value, dict) else {prefix + name: value}
    return flat


COMMANDS = {
    "segment": Command("UNet Segment", _segment, ("labels", "results", "roi_manager")),
    "detect": Command("UNet Detect", _detect, ("results", "roi_manager")),
    "train": Command("UNet Train", _train, ("data",)),
    "inspect": Command("UNet Check Annotations", _inspect, ("data",)),
    "evaluate": Command("UNet Evaluate", _evaluate, ("data", "results")),
    "embed": Command("UNet Embed Mask", _embed, ("mask",), positionals=2),
    "extract": Command("UNet Extract Mask", _extract),
    "wound": Command("UNet Wound Area", _wound, ("roi_manager",)),
}
