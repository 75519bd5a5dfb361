"""The options of `wound`. `--help` shows this docstring."""

from typing import Literal

from unet_fiji_bridge.annotations.options import documented_with
from unet_fiji_bridge.commands.options import PredictOptions


@documented_with(PredictOptions)
class WoundOptions(PredictOptions, total=False):
    """How to measure a wound.

    Args:
        drawn: What the model was trained to outline, if the name of its class does not say it.
    """

    drawn: Literal["wound", "cells"] | None
