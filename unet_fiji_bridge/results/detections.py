"""The points that a model found in one image, and the files that they are saved as."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations import folders, marks
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.imagej.stacks import position_fields
from unet_fiji_bridge.results.guards import saving_result
from unet_fiji_bridge.results.outlines import class_colour
from unet_fiji_bridge.results.overlay_file import suits_imagej, write_overlay
from unet_fiji_bridge.results.receipts import Source
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.results.table import Columns, rows_of, write_csv
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import Labels, Points
from unet_fiji_bridge.values.roi import Kind, Roi


@dataclass(frozen=True, eq=False)
class Detections:
    image: Image
    points: Points
    confidences: NDArray[np.float64]
    class_names: tuple[str, ...]
    dims: Literal[2, 3]

    @classmethod
    def at_centroids(cls, result: Result) -> "Detections":
        objects = result.labelling
        _, centroids, corners, _ = objects.extents
        points = Points(corners[:, 0].astype(np.int32), centroids[:, 1:], objects.classes)
        return cls(result.image, points, objects.confidences, result.class_names, result.dims)

    @property
    def counts(self) -> dict[str, int]:
        found = Counter(self.points.classes.tolist())
        return {name: found[index] for index, name in enumerate(self.class_names, 1)}

    @cached_property
    def rois(self) -> list[Roi]:
        """One multi-point ROI for each class and plane, named after the class."""
        points, members = self.points, defaultdict(list)
        keys = np.column_stack([points.frames, points.pixels[:, 0], points.classes]).tolist()
        for index, key in enumerate(keys):
            members[tuple(key)].append(index)
        return [
            self._roi(frame, z, class_index, points.positions_px[indices, :0:-1])
            for (frame, z, class_index), indices in sorted(members.items())
        ]

    @cached_property
    def table(self) -> list[dict[str, Any]]:
        """One row for each point. `pandas.DataFrame` takes it as it is."""
        return rows_of(self._columns())

    def __repr__(self) -> str:
        return f"<Detections: {len(self.points)} points in {self.image.name}>"

    def to_labels(self) -> Labels:
        none = np.zeros(self.image.grid, np.int32)
        return Labels(
            none, np.zeros(1, np.int32), none.astype(bool), self.class_names, self.dims, self.points
        )

    def save(self, folder: PathLike, stem: str) -> list[Path]:
        """Write the files that `detection_paths` names. If one cannot be written, none is.

        The overlay is left out if it would be too large for ImageJ.
        """
        overlay, table = detection_paths(folder, stem)
        paths = [overlay, table] if suits_imagej(self.image) else [table]
        with saving_result(paths, [Source.of(self.image)]) as places:
            if overlay in paths:
                write_overlay(places[0], self.image, self.rois)
            write_csv(places[-1], self._columns())
        return paths

    def _roi(self, frame: int, z: int, class_index: int, xy_px: NDArray[np.float64]) -> Roi:
        name = self.class_names[class_index - 1]
        vertices = (np.rint(xy_px * marks.POINT_STEPS_PER_PX) / marks.POINT_STEPS_PER_PX).astype(np.float32)
        return Roi(
            Kind.POINTS,
            vertices,
            name=name,
            stroke_color=0xFF000000 | class_colour(class_index),
            properties=marks.points_mark(name, self.dims, frame, z, vertices),
            **position_fields(frame, z, self.image),  # type: ignore[arg-type]
        )

    def _columns(self) -> Columns:
        positions = dict(zip("xyz", self.points.positions_px.T[::-1], strict=True))
        steps_um = dict(zip("xyz", self.image.voxel_size_um[::-1], strict=True))
        return {
            **{f"{axis}_px": along for axis, along in positions.items()},
            **{f"{axis}_um": positions[axis] * step for axis, step in steps_um.items() if step},
            "frame": self.points.frames + 1,
            "class": np.array(self.class_names, object)[self.points.classes - 1],
            "confidence": self.confidences,
        }


def detection_paths(folder: PathLike, stem: str) -> list[Path]:
    return [Path(folder) / f"{stem}{ending}" for ending in (folders.OVERLAY_ENDING, folders.TABLE_ENDING)]
