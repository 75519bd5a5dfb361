"""Scoring the plugin's validation tiles, in the lines that it draws its plots from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.caffe_backend.data import Frame
from unet_fiji_bridge.caffe_backend.log import log
from unet_fiji_bridge.evaluation.comparison import compare
from unet_fiji_bridge.evaluation.scores import Counts, score
from unet_fiji_bridge.freiburg.schema import Message, enum_name
from unet_fiji_bridge.unet.classic.decoding import connected_pieces
from unet_fiji_bridge.unet.classic.fitter import ClassicFitter, field_loss
from unet_fiji_bridge.unet.classic.inference import Inference, frozen_copy
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import Labels

_MATCH_DISTANCE_PX = 3.0


def validate(fitter: ClassicFitter, net: Message, tiles: Sequence[Frame], iteration: int) -> None:
    log(f"Iteration {iteration}, Testing net (#0)")
    inference = Inference(frozen_copy(fitter.network, fitter.device), fitter.device)
    comparisons, losses = [], []
    for tile in tiles:
        scores = inference.window_scores(tile.pixels).contiguous().numpy()
        losses.append(field_loss(scores, tile.targets))
        ignore = tile.targets.weights == 0
        truth, found = _labels(tile.targets.classes * ~ignore, ignore), _labels(scores.argmax(axis=0), ignore)
        comparisons.append(compare(Image(truth.instances[:, None]), truth, found))
    by_class = [score(comparisons, index, _distance_px(net)) for index in range(1, fitter.network.classes)]

    pixels = [each.pixels for each in by_class]
    _log_counts("IoU", "intersection", [counts.true_positives for counts in pixels])
    _log_counts("IoU", "union", [sum(counts) for counts in pixels])
    outputs = {
        "F1_detection": _f1("F1_detection", [each.detection for each in by_class]),
        "F1_segmentation": _f1("F1_segmentation", [each.segmentation[0.5] for each in by_class]),
        "IoU": _total(pixels).ap,
    }
    for number, (name, value) in enumerate(outputs.items()):
        log(f"Test net output #{number}: {name} = {np.nan_to_num(value):.6f}")
    loss = f"{np.mean(losses):.6f}".replace("nan", "NaN")  # Java parses no other spelling.
    log(f"Test net output #{len(outputs)}: loss_valid = {loss} (* 1 = {loss} loss)")


def _f1(name: str, by_class: Sequence[Counts]) -> float:
    """Logs the counts that it comes from."""
    _log_counts(name, "true positive count", [hits for hits, _, _ in by_class])
    _log_counts(name, "prediction count", [hits + false for hits, false, _ in by_class])
    _log_counts(name, "object count", [hits + missed for hits, _, missed in by_class])
    return _total(by_class).f1


def _log_counts(name: str, what: str, counts: Sequence[int]) -> None:
    log(f"{name} - Per class {what}: {' '.join(map(str, counts))}")


def _total(by_class: Sequence[Counts]) -> Counts:
    return Counts(*np.sum(by_class, axis=0).tolist())


def _labels(class_map: NDArray[np.integer], ignore: NDArray[np.bool_]) -> Labels:
    instances, classes = connected_pieces(class_map)
    grid = (1, -1, *class_map.shape[-2:])
    return Labels(instances.reshape(grid), classes, ignore.reshape(grid), dims=2 if ignore.ndim == 2 else 3)


def _distance_px(net: Message) -> float:
    settings = (layer.f1_param for layer in net.layer if layer.type == "F1")
    distances = (s.distance_threshold for s in settings if enum_name(s, "distance_mode") == "EUCLIDEAN")
    return float(next(distances, _MATCH_DISTANCE_PX))
