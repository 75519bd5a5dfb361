"""What a model found in one image, and the files that it is saved as."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations import folders
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, refuse_overwriting, replacing
from unet_fiji_bridge.imagej.roi_files import write_roi_set
from unet_fiji_bridge.imagej.tiff_writing import write_derived, write_labels
from unet_fiji_bridge.results.objects import objects_of, paint_objects
from unet_fiji_bridge.results.outlines import outline
from unet_fiji_bridge.results.overlay_file import refuse_losing_corrections, write_overlay
from unet_fiji_bridge.results.table import Columns, measure, refuse_losing_table, write_csv
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import Labels
from unet_fiji_bridge.values.objects import FoundObject
from unet_fiji_bridge.values.roi import Roi

__all__ = ["Result", "objects_of", "output_paths"]

_TABLE_ENDING = ".csv"


@dataclass(frozen=True, eq=False)
class Result:
    image: Image
    objects: Sequence[FoundObject]
    """None is empty, and they do not overlap."""
    class_names: tuple[str, ...]
    dims: Literal[2, 3]
    probabilities: NDArray[np.float32] | None = None
    """(T, classes, Z, Y, X)"""

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        """Object n has the value n. The shape is the input's, without its channel axis."""
        return self.image.in_label_axes(paint_objects(self.objects, self.image.grid))

    @cached_property
    def rois(self) -> list[Roi]:
        """Object n is named `class#n`, on each of its slices."""
        names = [f"{self.class_names[found.class_index - 1]}#{n}" for n, found in enumerate(self.objects, 1)]
        return list(outline(self.objects, names, self.image, self.dims))

    @cached_property
    def table(self) -> list[dict[str, Any]]:
        """One row for each object. `pandas.DataFrame` takes it as it is."""
        return [
            dict(zip(self._columns, row, strict=True)) for row in zip(*self._columns.values(), strict=True)
        ]

    @cached_property
    def _columns(self) -> Columns:
        return measure(self.objects, self.class_names, self.image, self.dims)

    def __repr__(self) -> str:
        return f"<Result: {len(self.objects)} objects in {self.image.name}>"

    def to_labels(self) -> Labels:
        classes = np.array([0, *(found.class_index for found in self.objects)], np.int32)
        instances = paint_objects(self.objects, self.image.grid)
        return Labels(instances, classes, np.zeros(instances.shape, bool), self.class_names, self.dims)

    def save(self, folder: PathLike, stem: str, roi_set: bool = False) -> list[Path]:
        """Write the files that `output_paths` names. If one cannot be written, none is."""
        paths = output_paths(folder, stem, roi_set=roi_set, probabilities=self.probabilities is not None)
        refuse_overwriting(paths, filter(None, [self.image.path]))
        if taken := [path for path in paths if path.is_dir()]:
            raise InputError(
                f"Cannot write {taken[0]}: a folder has that name. Choose another output folder."
            )
        refuse_losing_corrections(paths[1])
        refuse_losing_table(paths[2])
        with ExitStack() as unfinished:
            labels, overlay, table, *others = (unfinished.enter_context(replacing(path)) for path in paths)
            write_labels(labels, paint_objects(self.objects, self.image.grid), self.image)
            write_overlay(overlay, self.image, self.rois)
            write_csv(table, self._columns)
            if self.probabilities is not None:
                write_derived(others[0], self.probabilities, self.image, min=0, max=1)
            if roi_set:
                write_roi_set(others[-1], self.rois)
        return paths


def output_paths(
    folder: PathLike, stem: str, roi_set: bool = False, probabilities: bool = False
) -> list[Path]:
    endings = [folders.LABELS_ENDING, folders.OVERLAY_ENDING, _TABLE_ENDING]
    endings += [folders.PROBABILITIES_ENDING] * probabilities + [folders.ROI_SET_ENDING] * roi_set
    return [Path(folder) / f"{stem}{ending}" for ending in endings]
