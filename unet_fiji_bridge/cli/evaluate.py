"""The command that scores a model or a second set of annotations."""

from pathlib import Path
from typing import Unpack

from unet_fiji_bridge.cli.models import Models
from unet_fiji_bridge.commands.options import EvaluateOptions


def evaluate(data: list[Path], /, *, model: Models, **options: Unpack[EvaluateOptions]) -> None:
    """Score a model on annotated images.

    Args:
        data: The annotated images, as for train.
    """
    from unet_fiji_bridge.commands.evaluate import evaluate

    evaluate(data, model=model, **options)
