"""One image on its way through `segment` or `detect`: opened, predicted whole or in blocks, and saved."""

import math
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations.folders import OVERLAY_ENDING
from unet_fiji_bridge.annotations.opening import open_image
from unet_fiji_bridge.annotations.options import ImageOptions
from unet_fiji_bridge.commands.batches import Input
from unet_fiji_bridge.commands.crews import Crew
from unet_fiji_bridge.commands.methods import Predictor
from unet_fiji_bridge.commands.options import part_of
from unet_fiji_bridge.commands.suitability import suited_to
from unet_fiji_bridge.commands.unfinished import Unfinished, file_stamp, pixel_stamp
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import check_writable, sole_writer
from unet_fiji_bridge.imagej.images import files_of, read_image
from unet_fiji_bridge.reporting import counted, say
from unet_fiji_bridge.results.detections import Detections, detection_paths
from unet_fiji_bridge.results.findings import findings_of, result_from
from unet_fiji_bridge.results.guards import refuse_losing
from unet_fiji_bridge.results.label_file import LabelsFormat, format_like
from unet_fiji_bridge.results.receipts import Source
from unet_fiji_bridge.results.result import Result, ResultFiles
from unet_fiji_bridge.shelves import Arrays, FolderShelf
from unet_fiji_bridge.values.image import Image, is_large
from unet_fiji_bridge.values.model import Model
from unet_fiji_bridge.values.scaling import calibration_factors

Answer = Result | Detections

_STREAMING_METHOD = "fast"
# The other methods hold several float32 maps of a field at once.
_BYTES_PER_FIELD_PIXEL = 32


def is_streamed(model: Model, values: int) -> bool:
    return is_large(values) and model.method == _STREAMING_METHOD


@dataclass(frozen=True)
class Request:
    """What is asked for each image. It travels to the workers."""

    as_points: bool
    output: Path | None
    options: Mapping[str, Any]
    """Without those that only say where to compute."""
    model_digest: str
    in_batch: bool

    def paths(self, each: Input) -> list[Path]:
        if self.output is None:
            return []
        if self.as_points:
            return detection_paths(self.output, each.stem)
        return self._files(self.output, each).paths

    def opened(self, each: Input, model: Model) -> Image:
        return suited_to(model, open_image(each.source, True, **part_of(self.options, ImageOptions)))

    def answer(self, predictor: Predictor, each: Input, crew: Crew | None = None) -> Answer | None:
        """Without a crew, None for an image that is to be spread over one."""
        files, paths = files_of(each.source) if isinstance(each.source, Path) else [], self.paths(each)
        version, before = file_stamp(files), file_stamp(files, strict=False)
        image = self.opened(each, predictor.model)
        growth = math.prod(calibration_factors(image, predictor.model.voxel_size_um, predictor.model.dims))
        in_blocks = is_streamed(predictor.model, round(image.whole.pixels.size * max(growth, 1)))
        if in_blocks and crew is None:
            return None

        unfinished = None
        if self.output is not None and (self.in_batch or in_blocks):
            depends_on = (
                self.model_digest,
                self.as_points,
                sorted(self.options.items()),
                version if files else pixel_stamp(image),
            )
            unfinished = Unfinished.of(self.output, each.stem, *depends_on)
            if findings := unfinished.saved(paths):
                earlier = self.restored(findings, each, image, predictor.model)
                say(f"{image.name}: {_summary(earlier)}, saved by an earlier run.")
                return earlier
        if in_blocks or is_large(image.whole.pixels.size):
            self._check_before_long_work(image, predictor.model, paths, in_blocks)

        with ExitStack() as working:
            if crew is not None and in_blocks:
                shelf = self._shelf_for_blocks(unfinished, paths, working)
                result = _streamed(image, shelf, crew)
            else:
                result = predictor(image)
            if file_stamp(files, strict=False) != before:
                raise InputError(
                    f"{image.name} changed while it was being read. Run again when it is complete."
                )
            if self.as_points and isinstance(result, Result):
                result = Detections.at_centroids(result)
            self._save(result, each)
            if unfinished and self.in_batch:
                unfinished.note_saved(findings_of(result), paths)
            if in_blocks:
                if isinstance(result, Result) and result.probabilities is not None:
                    # So far they were read from the blocks.
                    kept = self._saved_probabilities(each) if paths else np.asarray(result.probabilities)
                    result = replace(result, probabilities=kept)
                shutil.rmtree(shelf.folder, ignore_errors=True)
        return result

    def restored(self, findings: Arrays, each: Input, image: Image, model: Model) -> Answer:
        probabilities = self._saved_probabilities(each) if self.output else findings.get("probabilities")
        return result_from(findings, image, model, probabilities)

    def _files(self, output: Path, each: Input) -> ResultFiles:
        roi_set, probabilities = (self.options.get(name, False) for name in ("roi_set", "probabilities"))
        return ResultFiles.named(output, each.stem, roi_set, probabilities, self._labels_format(each))

    def _labels_format(self, each: Input) -> LabelsFormat:
        return self.options.get("labels_format") or format_like(each.path)

    def _saved_probabilities(self, each: Input) -> NDArray[np.float32] | None:
        path = self.output and self._files(self.output, each).probabilities
        return read_image(path, on_demand=True).pixels if path else None

    def _check_before_long_work(self, image: Image, model: Model, paths: list[Path], in_blocks: bool) -> None:
        import psutil

        if paths:
            refuse_losing(paths, [Source.of(image)])
        for path in paths:
            check_writable(path)
        memory = psutil.virtual_memory().total
        needed = 0 if in_blocks else _BYTES_PER_FIELD_PIXEL * math.prod(image.grid[-model.dims :])
        way_out = f"Only the {_STREAMING_METHOD} method works in blocks: use such a model, or crop the image."
        if self.options.get("probabilities") and not (in_blocks and paths):
            needed += 4 * len(model.class_names) * math.prod(image.grid)
            way_out = "Give an output folder for the probabilities." if in_blocks else way_out
        if needed > memory:
            raise InputError(
                f"{image.name} would need about {needed / 1e9:.0f} GB of memory with {model.name}, "
                f"and this computer has {memory / 1e9:.0f} GB. {way_out}"
            )

    def _shelf_for_blocks(
        self, unfinished: Unfinished | None, paths: list[Path], working: ExitStack
    ) -> FolderShelf:
        if unfinished is None:
            return FolderShelf(Path(working.enter_context(tempfile.TemporaryDirectory(prefix="unet-fiji-"))))
        working.enter_context(sole_writer(paths[0]))
        return unfinished.shelf.inner("blocks")

    def _save(self, result: Answer, each: Input) -> None:
        told = f"{result.image.name}: {_summary(result)}"
        if self.output is None:
            return say(told)
        if isinstance(result, Result):
            saved = result.save(
                self.output, each.stem, self.options.get("roi_set", False), self._labels_format(each)
            )
        else:
            saved = result.save(self.output, each.stem)
        if overlay := [path for path in saved if path.name.endswith(OVERLAY_ENDING)]:
            return say(f"{told}, saved as {overlay[0]}")
        return say(f"{told}, saved as {saved[0]}. There is no overlay, which would be too large for ImageJ.")


def _streamed(image: Image, shelf: FolderShelf, crew: Crew) -> Answer:
    from unet_fiji_bridge.unet.fast.prediction import Predictor as FastPredictor
    from unet_fiji_bridge.unet.fast.streaming import streamed

    assert isinstance(crew.predictor, FastPredictor)
    with crew.sharing(shelf.folder) as sharing:
        return streamed(crew.predictor, image, shelf, sharing)


def _summary(result: Answer) -> str:
    if isinstance(result, Result):
        return counted(len(result.objects), "object")
    return ", ".join(f"{count} {name}" for name, count in result.counts.items())
