"""Predicting an image that need not fit in memory, in steps that any worker can take.

Each finished tile and field is put on a shelf, and what is there already is not computed again.
"""

import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.reporting import reporter, say
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.shelves import Arrays, FolderShelf
from unet_fiji_bridge.unet.fast.normalization import Normalization, normalization_of
from unet_fiji_bridge.unet.fast.objects import ObjectMaps, Shelved, shelve_tile
from unet_fiji_bridge.unet.fast.peaks import Peaks, joined_peaks, peaks_in
from unet_fiji_bridge.unet.fast.prediction import Decoded, Found, Predictor
from unet_fiji_bridge.unet.fast.settings import Scale
from unet_fiji_bridge.unet.fields import Field, fields_of
from unet_fiji_bridge.unet.patchwork import bounds_of, box_of, shelve_channels, shelved_channels
from unet_fiji_bridge.unet.threads import Answer, Item, Map, in_threads
from unet_fiji_bridge.unet.tiling import Tile, blocks
from unet_fiji_bridge.values.boxes import Box, Shape, shape_of
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labelling import Labelling
from unet_fiji_bridge.values.lazy import LazyArray, channels_in, reading_boxes

MOST_TILES_FOR_ONE_WORKER = 4
"""A field with no more than these is decoded in one worker's memory."""
# A GPU reads and computes ahead within one task.
_TILES_IN_A_GPU_TASK = 6
_PROBABILITIES_AT_ONCE = 2**21
_NETWORK_SHARE = 0.8


class Crew(Protocol):
    """This process, or the workers of a cluster."""

    @property
    def is_remote(self) -> bool: ...

    def map(self, function: Callable[[Item], Answer], items: Sequence[Item], /) -> Iterable[Answer]: ...

    def predict(self, function: Callable[[Any, Item], Answer], items: Sequence[Item], /) -> Iterable[Answer]:
        """As `map`, and `function` gets the worker's own predictor first."""


def streamed(predictor: Predictor, image: Image, shelf: FolderShelf, crew: Crew) -> Result | Detections:
    """As `predictor(image)`. The shelf must be this image's and these settings' alone.

    The result's probabilities are read from it.
    """
    predictor.mention_rescaling(image)
    shared = replace(image, display={}, chosen_from=None)
    if crew.is_remote and not isinstance(image.pixels, LazyArray):
        shared = replace(shared, pixels=_shelved_pixels(image.pixels, shelf))
    if "plan" in shelf:
        say(f"{image.name}: going on from the blocks that an earlier run finished.")
    else:
        shelf.put("plan", *crew.predict(_planned, [shared]))
    plan = _Plan.from_arrays(shelf.get("plan"))
    work, predictor = _Work(shared, plan.scale, shelf), predictor.at_scale(plan.scale)

    fields = fields_of(image.grid, predictor.model.dims)
    left = [field for field in fields if _name(field) not in shelf]
    with reporter().task(image.name) as progress:

        def advance(done: int, fraction: float = 0) -> None:
            progress((len(fields) - len(left) + done + fraction) / len(fields))

        if len(plan.tiles) <= MOST_TILES_FOR_ONE_WORKER:
            for done, _ in enumerate(crew.predict(partial(work.whole_field, plan.tiles), left), 1):
                advance(done)
        else:
            for done, field in enumerate(left):
                work.spread_field(predictor, plan, field, crew, partial(advance, done))
    return work.result(predictor, image, fields)


class _Plan(NamedTuple):
    """It depends on the device, so a run that goes on takes it from the shelf."""

    scale: Scale
    tiles: list[Tile]
    tiles_in_a_task: int

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "_Plan":
        tiles = [Tile(*map(box_of, bounds)) for bounds in arrays["tiles"]]
        return cls(
            Scale.model_validate_json(arrays["scale"].tobytes()), tiles, int(arrays["tiles_in_a_task"])
        )


def _planned(predictor: Predictor, image: Image) -> Arrays:
    fitted = predictor.fitted_to(image)
    tiles = fitted.inference.plan(fitted.model_shape(image))
    return {
        "scale": np.frombuffer(fitted.settings.scale.model_dump_json().encode(), np.uint8),
        "tiles": np.array([[bounds_of(box) for box in tile] for tile in tiles]),
        "tiles_in_a_task": np.array(_TILES_IN_A_GPU_TASK if fitted.inference.device.is_cuda else 1),
    }


@dataclass(frozen=True)
class _Work:
    """What every step knows. It travels to the workers."""

    image: Image
    scale: Scale
    shelf: FolderShelf

    def whole_field(self, tiles: Sequence[Tile], predictor: Predictor, field: Field) -> None:
        predictor, pixels = predictor.at_scale(self.scale), self._pixels(field)
        shape = predictor.model_shape(self.image)
        outputs = predictor.inference.outputs(pixels, shape, normalization_of(pixels), tiles)
        self._finish(predictor, field, predictor.decode(self.image, outputs), in_threads)

    def spread_field(
        self, predictor: Predictor, plan: _Plan, field: Field, crew: Crew, progress: Callable[[float], None]
    ) -> None:
        shelf, count = self._tile_shelf(field), len(plan.tiles)
        if left := [(n, tile) for n, tile in enumerate(plan.tiles) if f"tile-{n}" not in shelf]:
            (normalization,) = crew.map(normalization_of, [self._pixels(field)])
            tasks = [left[at : at + plan.tiles_in_a_task] for at in range(0, len(left), plan.tiles_in_a_task)]
            done = count - len(left)
            for finished in crew.predict(partial(self._shelve_tiles, field, normalization), tasks):
                progress(_NETWORK_SHARE * (done := done + finished) / count)

        def each(function: Callable[[Item], Answer], items: Sequence[Item], /) -> Iterator[Answer]:
            for answer in crew.map(function, items):
                progress(_NETWORK_SHARE)  # This is where the user can stop the job.
                yield answer

        records, shape = [shelf.get(f"tile-{n}") for n in range(count)], predictor.model_shape(self.image)
        decoded: Decoded
        if predictor.model.finds == "points":
            parts = [Peaks(**record) for record in records]
            decoded = joined_peaks(parts, shape, self._field_shape(predictor), self.scale)
        else:
            tiles = [Shelved(**record) for record in records]
            decoded = ObjectMaps.link(tiles, shelf, shape, len(predictor.model.class_names), each)
        self._finish(predictor, field, decoded, each)
        shutil.rmtree(shelf.folder, ignore_errors=True)
        progress(1)

    def result(self, predictor: Predictor, image: Image, fields: Sequence[Field]) -> Result | Detections:
        def found(record: Arrays) -> Found:
            for_points = predictor.model.finds == "points"
            return Peaks(**record) if for_points else Labelling.from_arrays(record, image.grid)

        probabilities = None
        if predictor.gives_probabilities:
            boxes = [field.on_grid(box) for field in fields for box in self._probability_boxes(predictor)]
            classes = len(predictor.model.class_names)
            probabilities = shelved_channels(self.shelf, "probabilities", boxes, classes, np.float32)
        return predictor.assembled(
            image, [(f, found(self.shelf.get(_name(f)))) for f in fields], probabilities
        )

    def _shelve_tiles(
        self,
        field: Field,
        normalization: Normalization,
        predictor: Predictor,
        tiles: Sequence[tuple[int, Tile]],
    ) -> int:
        predictor, shelf = predictor.at_scale(self.scale), self._tile_shelf(field)
        shape = predictor.model_shape(self.image)
        answers = predictor.inference.outputs(
            self._pixels(field), shape, normalization, [t for _, t in tiles]
        )
        step = peaks_in if predictor.model.finds == "points" else partial(shelve_tile, shelf=shelf)
        for number, planned in tiles:
            # A GPU that runs out of memory answers with several smaller tiles.
            parts, unanswered = [], math.prod(shape_of(planned.kept))
            while unanswered:
                tile, outputs = next(answers)
                parts.append(step(tile, outputs, shape))
                unanswered -= math.prod(shape_of(tile.kept))
            columns = map(np.concatenate, zip(*parts, strict=True))
            shelf.put(f"tile-{number}", dict(zip(parts[0]._fields, columns, strict=True)))
        return len(tiles)

    def _finish(self, predictor: Predictor, field: Field, decoded: Decoded, each: Map) -> None:
        if predictor.gives_probabilities and isinstance(decoded, ObjectMaps):
            probabilities = decoded.probabilities(self._field_shape(predictor))
            list(
                each(
                    partial(self._shelve_probabilities, field, probabilities),
                    self._probability_boxes(predictor),
                )
            )
        found = predictor.found(self.image, field, decoded, each)
        self.shelf.put(_name(field), found._asdict() if isinstance(found, Peaks) else found.arrays())

    def _shelve_probabilities(self, field: Field, probabilities: NDArray[np.float32], box: Box) -> None:
        shelve_channels(self.shelf, "probabilities", field.on_grid(box), probabilities[:, *box])

    def _probability_boxes(self, predictor: Predictor) -> list[Box]:
        return blocks(self._field_shape(predictor), _PROBABILITIES_AT_ONCE)

    def _field_shape(self, predictor: Predictor) -> Shape:
        return self.image.grid[-predictor.model.dims :]

    def _pixels(self, field: Field) -> NDArray[Any]:
        return self.image.pixels[field.frame, :, field.z]

    def _tile_shelf(self, field: Field) -> FolderShelf:
        return self.shelf.inner(f"tiles-of-{_name(field)}")


def _shelved_pixels(pixels: NDArray[Any], shelf: FolderShelf) -> NDArray[Any]:
    """An array in memory reaches the workers through the disk, and not through the scheduler."""
    boxes = reading_boxes(pixels)
    for box in boxes:
        shelve_channels(shelf, "pixels", box, channels_in(pixels, box))
    return shelved_channels(shelf, "pixels", boxes, pixels.shape[1], pixels.dtype)


def _name(field: Field) -> str:
    return f"field-{field.frame}-{field.first_slice}"
