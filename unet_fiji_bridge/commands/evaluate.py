"""Scoring a model, or a second set of annotations, against annotations."""

from typing import Unpack

from unet_fiji_bridge.annotations.sources import Data, Source
from unet_fiji_bridge.commands.data import read_data
from unet_fiji_bridge.commands.models import Models, model_paths, open_predictor, predict
from unet_fiji_bridge.commands.options import EvaluateOptions, checked
from unet_fiji_bridge.evaluation.comparison import DEFAULT_MATCH_DISTANCE_PX, compare
from unet_fiji_bridge.evaluation.report import Evaluation
from unet_fiji_bridge.files import refuse_overwriting, replacing
from unet_fiji_bridge.reporting import say


def evaluate(data: Data | Source, *, model: Models, **options: Unpack[EvaluateOptions]) -> Evaluation:
    given = checked(options, EvaluateOptions)
    predictor = open_predictor(model, given)
    say(f"Evaluating {predictor.model.name} on {predictor.device_name}.")
    examples = read_data(data, given, predictor.model.class_names)
    comparisons = [compare(e.image, e.labels, predict(predictor, e.image).to_labels()) for e in examples]
    distance_px = given.get("match_distance", DEFAULT_MATCH_DISTANCE_PX)
    evaluation = Evaluation(comparisons, examples[0].labels.class_names, predictor.model.finds, distance_px)
    say(repr(evaluation))
    if "json" in given:
        refuse_overwriting([given["json"]], [*model_paths(model), *(p for e in examples for p in e.files)])
        with replacing(given["json"]) as partial:
            partial.write_text(evaluation.as_json(), encoding="utf-8")
    return evaluation
