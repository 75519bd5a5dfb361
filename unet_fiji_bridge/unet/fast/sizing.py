"""Choosing the zoom at which a network sees an image's objects at the size that it knows."""

from typing import TYPE_CHECKING

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.unet.fast.settings import Scale
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.scaling import calibration_factors

if TYPE_CHECKING:
    from unet_fiji_bridge.unet.fast.prediction import Predictor


def scale_for(image: Image, predictor: "Predictor") -> Scale:
    model, scale, diameter_px = predictor.model, predictor.settings.scale, predictor.asked.diameter
    if diameter_px is None:
        return scale
    if scale.diameter_px is None:
        raise InputError(f"{model.name} does not know the size of its objects. Leave out --diameter.")
    zoom = scale.diameter_px / diameter_px / calibration_factors(image, model.voxel_size_um, model.dims)[2]
    return scale.model_copy(update={"zoom": (scale.zoom[0], zoom, zoom)})
