"""The options of `train --method classic`."""

from pathlib import Path
from typing import Literal

from unet_fiji_bridge.annotations.options import documented_with
from unet_fiji_bridge.commands.blob_options import PaperOptions


@documented_with(PaperOptions)
class ClassicOptions(PaperOptions, total=False):
    """How to train the paper's network.

    Args:
        network: For classic: a prototxt or a .modeldef.h5, instead of the paper's network.
        levels: For classic: the number of poolings, for all axes or as z,y,x. Default: 4, or 3,4,4.
        width: For classic: the channels at the finest level. Default: 64.
        dropout: For classic: at the two coarsest levels. Default: 0.5.
        tile_size: For classic: the output tile in training, as y,x or z,y,x. Default: 164, or 12,52,52.
        batch_size: For classic: tiles in a step. Default: 1.
        optimizer: For classic. Default: adam.
        momentum: For classic. Default: 0.9 for adam and 0.99 for sgd.
        decay_every: For classic: lower the learning rate after each so many steps.
        decay_factor: For classic: to this share. Default: 0.1.
        rotation: For classic: turn tiles by up to so many degrees either way. Default: 180.
        tilt: For classic in 3D: the same about y and x. Default: 0.
        mirror: For classic: mirror tiles at random.
        elastic_spacing_px: For classic: between the points of the elastic deformation. Default: 150.
        elastic_sigma_px: For classic: how far those points move. Default: 10.
        intensity_change: For classic: how far an intensity curve's slope may be from 1. Default: 0.2.
    """

    network: Path | None
    levels: str | int | None
    width: int | None
    dropout: float | None
    tile_size: str | int | None
    batch_size: int | None
    optimizer: Literal["adam", "sgd"] | None
    momentum: float | None
    decay_every: int | None
    decay_factor: float | None
    rotation: float | None
    tilt: float | None
    mirror: bool | None
    elastic_spacing_px: int | None
    elastic_sigma_px: float | None
    intensity_change: float | None
