"""Choosing the zoom at which a network sees an image's objects at the size that it knows."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import ndimage

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.unet.fast.settings import Scale
from unet_fiji_bridge.unet.fields import Field, fields_of
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.objects import FoundObject
from unet_fiji_bridge.values.scaling import calibration_factors

if TYPE_CHECKING:
    from unet_fiji_bridge.unet.fast.prediction import Predictor

MAX_ZOOM = 2
_TRIED_ZOOMS = (1, 1 / 2, 1 / 4, 1 / 8)
_SURE_ENOUGH = 0.9
_CLEARLY_LESS_SURE = 0.05
_OBJECTS_MEASURED = 60
_PROBE_PX = 256
_PROBES = 2
_TOLERANCE = 1.45


class _Place(NamedTuple):
    field: Field
    y: int
    x: int


def scale_for(image: Image, predictor: "Predictor") -> Scale:
    model, scale, diameter_px = predictor.model, predictor.settings.scale, predictor.asked.diameter
    if diameter_px is None and not scale.adapts:
        return scale
    if scale.diameter_px is None:
        raise InputError(f"{model.name} does not know the size of its objects. Leave out --diameter.")
    if diameter_px is None:
        return _zoomed(scale, _measured_zoom(image, predictor, scale.diameter_px))
    factor = calibration_factors(image, model.voxel_size_um, model.dims)[2]
    return _zoomed(scale, scale.diameter_px / diameter_px / factor)


def thickness_px(found: FoundObject) -> float:
    """The widest disk that fits. The mean depth, a third of a disk's radius, speaks up for thin branches."""
    widest = found.mask[found.mask.sum(axis=(1, 2)).argmax()]
    depths = ndimage.distance_transform_edt(np.pad(widest, 1))[1:-1, 1:-1][widest]
    return float(min(2 * depths.max() - 1, 8 * depths.mean()))


def typical_thickness_px(objects: Sequence[FoundObject]) -> float:
    """A median in which specks count for little."""
    some = objects[:: max(len(objects) // _OBJECTS_MEASURED, 1)]
    thicknesses = [thickness_px(found) for found in some]
    return float(np.quantile(thicknesses, 0.5, weights=thicknesses, method="inverted_cdf"))


def _zoomed(scale: Scale, zoom: float) -> Scale:
    return scale.model_copy(update={"zoom": (scale.zoom[0], zoom, zoom), "adapts": False})


def _measured_zoom(image: Image, predictor: "Predictor", wanted_px: float) -> float:
    """Seen too large, objects are missed or fall apart. So they are measured where the network is surest."""
    places = _promising_places(image)

    def objects_at(zoom: float) -> list[FoundObject]:
        return [found for place in places for found in _probe(image, predictor, place, zoom)]

    surest: list[FoundObject] = []
    for zoom in _TRIED_ZOOMS:
        surest = max(surest, objects_at(zoom), key=_sureness)
        if _sureness(surest) > _SURE_ENOUGH or max(image.grid[2:]) * zoom < _PROBE_PX / 2:
            break
    found_px = typical_thickness_px(surest) if surest else wanted_px
    zoom = min(wanted_px / found_px, MAX_ZOOM)
    # Resampling takes time, and the network has been trained on sizes this far from its own.
    if 1 / _TOLERANCE < zoom < _TOLERANCE:
        return 1
    # Enlarged, strong noise can hide the objects.
    if zoom > 1 and _sureness(objects_at(zoom)) < _sureness(surest) - _CLEARLY_LESS_SURE:
        return 1
    say(f"{image.name}: the objects seem about {found_px:.0f} pixels across. If not, give --diameter.")
    return zoom


def _sureness(objects: Sequence[FoundObject]) -> float:
    """The mean confidence of their pixels. A few objects can be sure by chance."""
    if not objects:
        return 0
    sizes_px = [np.count_nonzero(found.mask) for found in objects]
    return float(np.average([found.confidence for found in objects], weights=sizes_px)) - 0.1 / len(objects)


def _promising_places(image: Image) -> list[_Place]:
    """Those with the most contrast, of a few spread over the image's planes."""
    fields = fields_of(image.grid, 2)
    spreads = [_spread(len(fields), 3), *(_spread(n, min(max(n // _PROBE_PX, 1), 3)) for n in image.grid[2:])]
    places = [_Place(fields[index], y, x) for index, y, x in itertools.product(*spreads)]

    def contrast(place: _Place) -> float:
        return float(
            np.nan_to_num(_crop(image, place, _PROBE_PX).pixels[..., ::4, ::4], posinf=0, neginf=0).std(
                dtype=float
            )
        )

    return sorted(places, key=contrast, reverse=True)[:_PROBES]


def _spread(length: int, count: int) -> list[int]:
    return sorted({int((index + 0.5) * length / count) for index in range(count)})


def _crop(image: Image, place: _Place, side_px: int) -> Image:
    (frame, z), centre = place.field, (place.y, place.x)
    starts = (
        max(min(at - side_px // 2, n - side_px), 0) for at, n in zip(centre, image.grid[2:], strict=True)
    )
    rows, columns = (slice(start, start + side_px) for start in starts)
    pixels = np.asarray(image.pixels[frame, :, z, rows, columns])
    return replace(image, pixels=pixels[None, :, None], chosen_from=None)


def _probe(image: Image, predictor: "Predictor", place: _Place, zoom: float) -> Sequence[FoundObject]:
    crop = _crop(image, place, round(_PROBE_PX / zoom))
    probing = predictor.at_scale(_zoomed(predictor.settings.scale, zoom))
    probing = replace(probing, asked=replace(probing.asked, min_size=None, probabilities=False))
    tiles = probing.inference.tiles(crop.pixels[0, :, 0], probing.model_shape(crop))
    result = probing.result(crop, [(Field(0, 0), probing.decode(crop, tiles))])
    assert isinstance(result, Result)
    return result.objects
