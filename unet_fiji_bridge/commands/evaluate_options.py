"""The options of `evaluate`. `--help` shows these docstrings."""

from pathlib import Path
from typing import Literal

from unet_fiji_bridge.annotations.options import AnnotationOptions, documented_with
from unet_fiji_bridge.commands.options import ModelOptions


@documented_with(ModelOptions, AnnotationOptions)
class EvaluateOptions(ModelOptions, AnnotationOptions, total=False):
    """How to evaluate.

    Args:
        json: Write all scores, by class and by image, to this file.
        html: Write a report with plots, tables and pictures to this file.
        match_distance: How far a point or centroid may lie from the true one, in pixels. Default: 5.
        colocalize: A,B,C,3 turns a point of A and one of B closer than 3 pixels (or 3um) into one of C.
        drawn: For wound assays: what the annotations outline, if their names do not say it.
    """

    json: Path | None
    html: Path | None
    match_distance: float | None
    colocalize: str | None
    drawn: Literal["wound", "cells"] | None
