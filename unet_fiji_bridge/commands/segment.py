"""Finding objects in images."""

from collections.abc import Iterator
from typing import Unpack

from unet_fiji_bridge.annotations.options import ImageOptions
from unet_fiji_bridge.annotations.sources import open_image
from unet_fiji_bridge.commands.batches import Images, Input, each_answer, input_files, inputs_of, is_one_image
from unet_fiji_bridge.commands.models import GENERAL, Models, model_paths, open_predictor, predict
from unet_fiji_bridge.commands.options import SegmentOptions, checked, part_of
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, refuse_overwriting
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.results.result import Result, output_paths


def segment(
    images: Images,
    output: PathLike | None = None,
    *,
    model: Models = GENERAL,
    **options: Unpack[SegmentOptions],
) -> Result | list[Result]:
    """Segment a file or an array, or each in a folder or a list, which gives a list.

    With `output`, the label image, the overlay and the table of each are written into that folder.

    >>> segment("cells.tif", model="model.h5").labels  # doctest: +SKIP
    """
    results = list(segment_each(images, output, model=model, **options))
    return results[0] if is_one_image(images) else results


def segment_each(
    images: Images,
    output: PathLike | None = None,
    *,
    model: Models = GENERAL,
    **options: Unpack[SegmentOptions],
) -> Iterator[Result]:
    """As `segment`, with one image in memory at a time."""
    given, inputs = checked(options, SegmentOptions), inputs_of(images)
    roi_set, probabilities = given.get("roi_set", False), given.get("probabilities", False)
    if output is not None:
        paths = [path for each in inputs for path in output_paths(output, each.stem, roi_set, probabilities)]
        refuse_overwriting(paths, [*input_files(inputs), *model_paths(model, given.get("weights"))])
    predictor = open_predictor(model, given)
    if predictor.model.finds == "points":
        raise InputError(f"{predictor.model.name} was trained on points and finds no outlines. Use `detect`.")
    say(f"Segmenting with {predictor.model.name} on {predictor.device_name}.")

    def answer(each: Input) -> Result:
        result = predict(predictor, open_image(each.source, **part_of(given, ImageOptions)))
        assert isinstance(result, Result)
        saved = "" if output is None else f", saved as {result.save(output, each.stem, roi_set)[1]}"
        say(f"{result.image.name}: {len(result.objects)} objects{saved}")
        return result

    return each_answer(inputs, answer)
