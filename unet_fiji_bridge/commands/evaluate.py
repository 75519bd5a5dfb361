"""Scoring a model, or a second set of annotations, against annotations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from unet_fiji_bridge.annotations.colocalization import colocalized, parse_rule
from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.annotations.sources import Data, Source
from unet_fiji_bridge.commands.data import as_meant, read_data
from unet_fiji_bridge.commands.evaluate_options import EvaluateOptions
from unet_fiji_bridge.commands.models import Models, model_paths, open_predictor
from unet_fiji_bridge.commands.options import ModelOptions, checked, part_of
from unet_fiji_bridge.commands.partners import Against, listed_others, partners
from unet_fiji_bridge.commands.suitability import predict
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.evaluation.alignment import Terms, classes_used, common_classes, outlining_alike
from unet_fiji_bridge.evaluation.comparison import DEFAULT_MATCH_DISTANCE_PX, compare
from unet_fiji_bridge.evaluation.pictures import Gallery
from unet_fiji_bridge.evaluation.report import Diagnosis, Evaluation, Judged
from unet_fiji_bridge.files import PathLike, check_writable, refuse_overwriting, replacing
from unet_fiji_bridge.reporting import reporter, say
from unet_fiji_bridge.values.labels import DEFAULT_CLASS, Example, Labels
from unet_fiji_bridge.values.model import Model

_OUTPUT_SUFFIXES = {"json": (".json",), "html": (".html", ".htm")}


class _Finder(NamedTuple):
    """A model or a second set of annotations, with the annotated images that it is judged on."""

    name: str
    truths: Sequence[Example]
    found: Iterable[Labels]
    """For each of `truths`. A model makes them one at a time."""
    class_names: Sequence[str]
    finds_points: bool
    files: Sequence[PathLike]
    left_out: Sequence[str] = ()
    model: Model | None = None


def evaluate(
    data: Data | Source,
    *,
    model: Models | None = None,
    against: Against | None = None,
    **options: Unpack[EvaluateOptions],
) -> Evaluation:
    """Score `model`, or the annotations or results in `against`. The annotations in `data` are the truth.

    >>> evaluate("test/", model="model.h5", html="report.html")  # doctest: +SKIP
    >>> evaluate((image, labels), against=other_labels).overall.segmentation[0.5].ap  # doctest: +SKIP
    """
    given = checked(options, EvaluateOptions)
    outputs = report_paths(given)
    if model is not None and against is None:
        finder = _model_finder(data, model, given)
    elif against is not None and model is None:
        finder = _second_set(data, against, given)
    else:
        raise InputError("Say what to score: either a model with --model, or annotations with --against.")
    refuse_overwriting(outputs.values(), [*finder.files, *(path for e in finder.truths for path in e.files)])
    finder = finder._replace(truths=outlining_alike(finder.truths, finder.class_names))

    judged, distance_px = _judged(finder), given.get("match_distance", DEFAULT_MATCH_DISTANCE_PX)
    terms = Terms(_class_names(finder, given), as_points=judged == "points")
    gallery, comparisons = Gallery(judged, distance_px), []
    with reporter().task("Evaluating") as progress:
        for example, found in zip(finder.truths, finder.found, strict=True):
            image = example.image
            truth, found = terms.applied(example.labels, image), terms.applied(found, image)
            comparisons.append(compare(image, truth, found))
            if "html" in outputs:
                gallery.consider(image, truth, found, comparisons[-1])
            progress(len(comparisons) / len(finder.truths), image.name)

    evaluation = Evaluation(
        comparisons, terms.class_names, judged, distance_px, finder.name, finder.left_out, _diagnosis(finder)
    )
    say(repr(evaluation))
    if "json" in outputs:
        _save(outputs["json"], evaluation.as_json())
    if "html" in outputs:
        from unet_fiji_bridge.evaluation.page import as_html  # matplotlib is slow to load

        curves = finder.model.curves if finder.model else {}
        _save(outputs["html"], as_html(evaluation, gallery.pictures, curves))
    return evaluation


def report_paths(given: Mapping[str, Any]) -> dict[str, Path]:
    outputs = {kind: Path(given[kind]) for kind in _OUTPUT_SUFFIXES if kind in given}
    if len({path.resolve() for path in outputs.values()}) < len(outputs):
        raise InputError(f"--json and --html are both {outputs['json']}. Give each a file of its own.")
    for kind, path in outputs.items():
        if path.is_dir() or (path.exists() and path.suffix.lower() not in _OUTPUT_SUFFIXES[kind]):
            raise InputError(
                f"{path} exists and is no report. Give --{kind} a file name such as scores.{kind}."
            )
        check_writable(path)
    return outputs


def _save(path: Path, text: str) -> None:
    with replacing(path) as partial:
        # A file's name may hold bytes that are no text.
        partial.write_text(text, encoding="utf-8", errors="replace")
    say(f"Saved {path}.")


def _model_finder(data: Data | Source, models: Models, given: Mapping[str, Any]) -> _Finder:
    predictor = open_predictor(models, given)
    model = predictor.model
    say(f"Evaluating {model.name} on {predictor.device_name}.")
    # A 2D model takes each slice alone, so the annotations must too.
    options = {"dims": 2, **given} if model.dims == 2 else given
    truths = _read_truths(data, options, model.class_names if len(model.class_names) > 1 else ())
    found = (predict(predictor, truth.image).to_labels() for truth in truths)
    finds_points = model.finds == "points"
    return _Finder(model.name, truths, found, model.class_names, finds_points, model_paths(models), (), model)


def _second_set(data: Data | Source, against: Against, given: Mapping[str, Any]) -> _Finder:
    if unusable := list(part_of(given, ModelOptions)):
        raise InputError(f"--{unusable[0].replace('_', '-')} is for --model. Leave it out with --against.")
    items = listed_others(against)
    truths, others, left_out = partners(_read_truths(data, given), items, given)
    rule = given.get("colocalize")
    # What a model found has the joint class already.
    if rule and _with_points(others) and parse_rule(rule).both not in classes_used(others):
        others = colocalized(others, rule)
    found = [other.labels for other in others]
    if not classes_used(others):
        found = [replace(labels, dims=truths[0].labels.dims) for labels in found]
    if truths[0].labels.dims > found[0].dims:
        say("The objects of --against do not run through slices, so every slice is judged alone.")
    name = listing([item.absolute().name for item in items if isinstance(item, Path)]) or "the second set"
    files = [path for other in others for path in other.files]
    return _Finder(name, truths, found, classes_used(others), bool(_with_points(others)), files, left_out)


def _read_truths(data: Data | Source, given: Mapping[str, Any], known: Sequence[str] = ()) -> list[Example]:
    return as_meant(read_data(data, given, known), given)


def _with_points(examples: Sequence[Example]) -> list[str]:
    return [example.image.name for example in examples if len(example.labels.points)]


def _judged(finder: _Finder) -> Judged:
    marked = _with_points(finder.truths)
    if not marked and not finder.finds_points:
        return "regions" if finder.model and finder.model.method == "multicellseg" else "objects"
    if any(truth.labels.instances.any() for truth in finder.truths):
        where = listing(marked) or finder.name
        say(f"There are points in {where}, so each outline counts as a point at its centroid.")
    return "points"


def _class_names(finder: _Finder, given: Mapping[str, Any]) -> tuple[str, ...]:
    if given.get("labels_are") == "instances":
        return (DEFAULT_CLASS,)
    return common_classes(classes_used(finder.truths), finder.class_names, finder.name)


def _diagnosis(finder: _Finder) -> Diagnosis | None:
    if not finder.model or finder.model.method != "multicellseg":
        return None
    from unet_fiji_bridge.multicellseg.diagnosis import diagnose

    return diagnose(finder.model, finder.truths)
