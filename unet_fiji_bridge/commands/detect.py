"""Finding points in images."""

from collections.abc import Iterator
from typing import Unpack

from unet_fiji_bridge.annotations.options import ImageOptions
from unet_fiji_bridge.annotations.sources import open_image
from unet_fiji_bridge.commands.batches import Images, Input, each_answer, input_files, inputs_of, is_one_image
from unet_fiji_bridge.commands.models import Models, model_paths, open_predictor, predict
from unet_fiji_bridge.commands.options import DetectOptions, checked, part_of
from unet_fiji_bridge.files import PathLike, refuse_overwriting
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.results.detections import Detections, detection_paths


def detect(
    images: Images, output: PathLike | None = None, *, model: Models, **options: Unpack[DetectOptions]
) -> Detections | list[Detections]:
    """Detect in a file or an array, or in each of a folder or a list, which gives a list.

    A model that was trained on outlines gives their centroids. With `output`, the overlay and the table
    of each image are written into that folder.
    """
    results = list(detect_each(images, output, model=model, **options))
    return results[0] if is_one_image(images) else results


def detect_each(
    images: Images, output: PathLike | None = None, *, model: Models, **options: Unpack[DetectOptions]
) -> Iterator[Detections]:
    """As `detect`, with one image in memory at a time."""
    given, inputs = checked(options, DetectOptions), inputs_of(images)
    if output is not None:
        paths = [path for each in inputs for path in detection_paths(output, each.stem)]
        refuse_overwriting(paths, [*input_files(inputs), *model_paths(model, given.get("weights"))])
    predictor = open_predictor(model, given, as_points=True)
    say(f"Detecting with {predictor.model.name} on {predictor.device_name}.")

    def answer(each: Input) -> Detections:
        result = predict(predictor, open_image(each.source, **part_of(given, ImageOptions)))
        found = result if isinstance(result, Detections) else Detections.at_centroids(result)
        saved = "" if output is None else f", saved as {found.save(output, each.stem)[0]}"
        say(f"{found.image.name}: {', '.join(f'{n} {name}' for name, n in found.counts.items())}{saved}")
        return found

    return each_answer(inputs, answer)
