"""What a model found in one image, and the files that it is saved as."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations import folders
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.imagej.roi_files import write_roi_set
from unet_fiji_bridge.results.guards import saving_result
from unet_fiji_bridge.results.label_file import LabelsFormat, format_like, write_label_image, write_map
from unet_fiji_bridge.results.outlines import outline
from unet_fiji_bridge.results.overlay_file import suits_imagej, write_overlay
from unet_fiji_bridge.results.receipts import Source
from unet_fiji_bridge.results.table import Columns, measure, rows_of, write_csv
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labelling import Labelling
from unet_fiji_bridge.values.labels import Labels
from unet_fiji_bridge.values.objects import FoundObject
from unet_fiji_bridge.values.roi import Roi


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
    def labelling(self) -> Labelling:
        return Labelling.of(self.objects, self.image.grid)

    @cached_property
    def labels(self) -> NDArray[np.int32]:
        """Object n has the value n. The shape is the input's, without its channel axis."""
        return self.image.in_label_axes(self.labelling.painted())

    @cached_property
    def rois(self) -> list[Roi]:
        """Object n is named `class#n`, on each of its slices."""
        names = [f"{self.class_names[found.class_index - 1]}#{n}" for n, found in enumerate(self.objects, 1)]
        return list(outline(self.objects, names, self.image, self.dims))

    @cached_property
    def table(self) -> list[dict[str, Any]]:
        """One row for each object. `pandas.DataFrame` takes it as it is."""
        return rows_of(self._columns)

    @cached_property
    def _columns(self) -> Columns:
        return measure(self.labelling, self.class_names, self.image, self.dims)

    def __repr__(self) -> str:
        return f"<Result: {len(self.objects)} objects in {self.image.name}>"

    def to_labels(self) -> Labels:
        classes, instances = np.insert(self.labelling.classes, 0, 0), self.labelling.painted()
        return Labels(instances, classes, np.zeros(instances.shape, bool), self.class_names, self.dims)

    def save(
        self, folder: PathLike, stem: str, roi_set: bool = False, labels_format: LabelsFormat | None = None
    ) -> list[Path]:
        """Write the `ResultFiles`. If one cannot be written, none is.

        The overlay is left out if it would be too large for ImageJ.
        """
        image, labelling = self.image, self.labelling
        labels_format = labels_format or format_like(image.path)
        files = ResultFiles.named(folder, stem, roi_set, self.probabilities is not None, labels_format)
        for_imagej = suits_imagej(image, int(labelling.extents.box_shapes_px[:, 1].sum()))
        files = files if for_imagej else files._replace(overlay=None)
        with saving_result(files.paths, [Source.of(image)]) as places:
            place = dict(zip(files.paths, places, strict=True))
            write_label_image(place[files.labels], labelling, image, for_imagej)
            write_csv(place[files.table], self._columns)
            if files.overlay:
                write_overlay(place[files.overlay], image, self.rois)
            if files.probabilities and self.probabilities is not None:
                write_map(place[files.probabilities], self.probabilities, image, for_imagej)
            if files.roi_set:
                write_roi_set(place[files.roi_set], self.rois)
        return files.paths


class ResultFiles(NamedTuple):
    labels: Path
    overlay: Path | None
    table: Path
    probabilities: Path | None
    roi_set: Path | None

    @classmethod
    def named(
        cls, folder: PathLike, stem: str, roi_set: bool, probabilities: bool, labels_format: LabelsFormat
    ) -> "ResultFiles":
        def path(ending: str) -> Path:
            return Path(folder) / f"{stem}{ending}"

        labels, maps = (
            (folders.ZARR_LABELS_ENDING, folders.ZARR_PROBABILITIES_ENDING)
            if labels_format == "zarr"
            else (folders.LABELS_ENDING, folders.PROBABILITIES_ENDING)
        )
        return cls(
            path(labels),
            path(folders.OVERLAY_ENDING),
            path(folders.TABLE_ENDING),
            path(maps) if probabilities else None,
            path(folders.ROI_SET_ENDING) if roi_set else None,
        )

    @property
    def paths(self) -> list[Path]:
        return [path for path in self if path]
