"""The training data as tensors on the device, with where and how often to draw patches from each field."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from unet_fiji_bridge.unet.fast.empty_fields import empty_crop, noise_fields
from unet_fiji_bridge.unet.fast.normalization import normalization_of
from unet_fiji_bridge.unet.fast.targets import FIRST_OBJECT, UNKNOWN, Targets, empty_targets
from unet_fiji_bridge.unet.fields import Field, annotated_fields
from unet_fiji_bridge.unet.patches import Source
from unet_fiji_bridge.unet.tiling import Shape
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import Example, Labels

_CENTRES = 512
_ANYWHERE_SHARE = 0.15
_CROWDING_POWER = 0.7
_EMPTY_SHARE = 0.04
_NOISE_FIELDS = 32
_IMAGES_SEARCHED_FOR_EMPTY_CROPS = 48


class ObjectTable(NamedTuple):
    """Indexed by the ids in the sources' discrete map."""

    weights: torch.Tensor
    classes: torch.Tensor


class SourceMaker:
    def __init__(
        self,
        model_shape: Callable[[Image], Shape],
        targets: Callable[[Labels, Field, Shape], Targets],
        patch_shape: Shape,
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        self._model_shape, self._targets, self._patch_shape = model_shape, targets, patch_shape
        self._device, self._rng = device, rng
        self._classes: list[int] = [0] * FIRST_OBJECT
        self._sizes_px: list[int] = [0] * FIRST_OBJECT

    def for_training(self, data_sets: Sequence[Sequence[Example]]) -> list[Source]:
        sources = []
        for data_set in data_sets:
            own = [
                self.of(e, field)
                for e in data_set
                for field in annotated_fields(e.labels, len(self._patch_shape))
            ]
            sources += _sharing(own, 1 / len(data_sets))
        examples = [example for data_set in data_sets for example in data_set]
        target_count = len(sources[0].smooth) - examples[0].image.channels
        empty = [
            self._source(pixels, empty_targets(target_count, self._patch_shape))
            for pixels in self._empty(examples)
        ]
        return sources + _sharing(empty, _EMPTY_SHARE)

    def of(self, example: Example, field: Field) -> Source:
        targets = self._targets(example.labels, field, self._model_shape(example.image))
        return self._source(example.image.pixels[field.frame, :, field.z], targets)

    def sizes_by_class(self) -> list[list[int]]:
        """Of the objects in the sources so far."""
        sizes, classes = np.array(self._sizes_px), np.array(self._classes)
        return [sizes[classes == index].tolist() for index in np.unique(classes[FIRST_OBJECT:])]

    def table(self) -> ObjectTable:
        """Scores count objects and not pixels, so the pixels of small objects weigh more."""
        sizes_px = self._sizes_px[FIRST_OBJECT:]
        relative = np.median(sizes_px or [1]) / np.array(sizes_px)
        weights = np.concatenate([[0, 1], np.sqrt(relative.clip(0.1, 16))]).astype(np.float32)
        return ObjectTable(
            *(torch.tensor(column, device=self._device) for column in (weights, self._classes))
        )

    def _source(self, pixels: NDArray[Any], targets: Targets) -> Source:
        smooth = np.concatenate(
            [normalization_of(pixels).resampled(pixels, targets.ids.shape).numpy(), targets.maps]
        )
        ids = targets.ids.astype(np.float32)
        ids[targets.ids >= FIRST_OBJECT] += len(self._classes) - FIRST_OBJECT
        self._classes += targets.classes.tolist()
        self._sizes_px += targets.sizes_px.tolist()
        # A region as large as several patches counts as several objects.
        worth = np.maximum(targets.sizes_px / (math.prod(self._patch_shape) / 4), 1)
        share = max(worth.sum() + len(targets.points_px), 1) ** _CROWDING_POWER
        on_device = [torch.from_numpy(maps).to(self._device) for maps in (smooth, ids[None])]
        return Source(on_device[0], on_device[1], self._centres(targets, worth), share)

    def _centres(self, targets: Targets, worth: NDArray[np.float64]) -> NDArray[np.float64]:
        """Mostly on objects and points, each as often as any other, and now and then anywhere annotated."""
        ids, rng = targets.ids.ravel(), self._rng
        count = max(_CENTRES, 4 * (len(worth) + len(targets.points_px)))
        on_objects = np.flatnonzero(ids >= FIRST_OBJECT)
        if len(on_objects):
            chances = (worth / targets.sizes_px)[ids[on_objects] - FIRST_OBJECT]
            on_objects = rng.choice(on_objects, count, p=chances / chances.sum())
        points = targets.points_px.repeat(count // max(len(targets.points_px), 1), axis=0)
        known = np.flatnonzero(ids != UNKNOWN)
        anywhere = rng.choice(known if len(known) else ids.size, round(count * _ANYWHERE_SHARE))
        flat = np.concatenate([on_objects, anywhere])
        return np.concatenate([points, np.transpose(np.unravel_index(flat, targets.ids.shape))])

    def _empty(self, examples: Sequence[Example]) -> Iterator[NDArray[Any]]:
        """Noise, and bare parts of the user's own images, each a patch large on the model's grid."""
        dims, rng = len(self._patch_shape), self._rng

        def patch_in(image: Image) -> Shape:
            shape = np.multiply(self._patch_shape, image.grid[-dims:]) / self._model_shape(image)
            return tuple(np.ceil(shape).astype(int).tolist())

        first = examples[0].image
        yield from noise_fields(_NOISE_FIELDS, first.channels, tuple(np.minimum(patch_in(first), 512)), rng)
        # Around a point lies an object of unknown size, so only outlines tell what is bare.
        for index in (
            rng.permutation(len(examples))[:_IMAGES_SEARCHED_FOR_EMPTY_CROPS] if any(self._sizes_px) else ()
        ):
            image, labels = examples[index].image, examples[index].labels
            for field in annotated_fields(labels, dims)[:1]:
                taken = (labels.instances[field] > 0) | labels.ignore[field]
                crop = empty_crop(image.pixels[field.frame, :, field.z], taken, patch_in(image), rng)
                yield from () if crop is None else (crop,)


def _sharing(sources: Sequence[Source], total: float) -> list[Source]:
    present = sum(source.share for source in sources)
    return [source._replace(share=source.share * total / present) for source in sources]
