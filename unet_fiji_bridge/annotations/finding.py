"""Where the annotations of one image are: in its overlay, beside it, or where the user says."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.annotations import marks
from unet_fiji_bridge.annotations.drawing import Drawing, drawing_of
from unet_fiji_bridge.annotations.embedded import is_mask
from unet_fiji_bridge.annotations.folders import OVERLAY_ENDING, ROI_SUFFIXES, Neighbours, existing
from unet_fiji_bridge.annotations.masks import Mask, read_mask
from unet_fiji_bridge.annotations.names import is_automatic
from unet_fiji_bridge.annotations.options import AnnotationOptions
from unet_fiji_bridge.annotations.point_tables import TABLE_SUFFIXES, read_point_table
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.images import read_rois_in
from unet_fiji_bridge.imagej.roi_files import read_roi_file
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Roi


class NotAnnotatedError(InputError):
    """In a folder, this is a reason to go on to the next image."""


@dataclass
class Finder:
    options: AnnotationOptions
    doubt: Callable[[str], None]
    neighbours: Neighbours = field(default_factory=Neighbours)

    def find(self, image: Image) -> Drawing:
        rois = self.options.get("rois")
        if rois is not None and str(rois) != "selection":
            path = existing(rois)
            folder = path.is_dir() and image.path
            return self.read(image, self.neighbours.partner(folder, path) if folder else path)
        if image.path is None:
            raise NotAnnotatedError(f"{image.name} has no annotations. Give it as [(image, labels)].")
        if rois is None and (folders := self.neighbours.set_folders(image.path)):
            return self._from_folders(image, image.path, folders)
        return self._from_image_file(image, image.path, selection_forced=rois is not None)

    def read(self, image: Image, source: Path | NDArray[Any] | Sequence[Roi], kind: str = "") -> Drawing:
        """`kind` is the folder of a data set that the file lies in, such as "masks"."""
        if isinstance(source, Path):
            return replace(self._from_file(image, source, kind), annotation_files=(source,))
        if isinstance(source, Sequence) and all(isinstance(item, Roi) for item in source):
            return self._from_rois(image, source)
        return self._from_mask(image, np.asarray(source))

    def _from_file(self, image: Image, path: Path, kind: str) -> Drawing:
        if path.suffix.lower() in ROI_SUFFIXES:
            return self._from_rois(image, _rois_in_file(path, image))
        if path.suffix.lower() in TABLE_SUFFIXES:
            return self._blank_if_empty(Drawing(image, points=read_point_table(path, image)))
        if kind not in ("labels", "masks"):
            overlay = read_rois_in(path).overlay
            if _annotates(overlay, image) or path.name.endswith(OVERLAY_ENDING):
                say(f"{path.name}: its overlay is used as the annotation, and not its pixels.")
                return self._from_rois(image, overlay)
        return self._from_mask(image, path, are_classes=kind == "masks" or None)

    def _from_mask(
        self, image: Image, source: Path | NDArray[Any], are_classes: bool | None = None
    ) -> Drawing:
        mask = read_mask(source, image, self.options.get("mask_zero") == "ignore")
        return self._with_meaning(Drawing(image, replace(mask, are_classes=are_classes)))

    def _from_image_file(self, image: Image, path: Path, selection_forced: bool) -> Drawing:
        overlay, selection, properties = read_rois_in(path)
        if selection_forced:
            if not _annotates(selection, image):
                raise NotAnnotatedError(
                    f"{image.name} was saved without a selection. Leave out --rois selection."
                )
            return self._from_rois(image, selection)
        beside = self.neighbours.roi_file(path)
        if _annotates(overlay, image):
            if beside:
                say(
                    f"{image.name}: the overlay is used, not the ROI file beside it. --rois chooses the file."
                )
            return self._from_rois(image, overlay)
        if beside:
            return self.read(image, beside)
        if any(map(_is_deliberate, selection)):
            say(f"{image.name}: there is no overlay, so the active selection is used.")
            return self._from_rois(image, selection)
        if properties.get(marks.RESULT) == "0":
            say(f"{image.name}: a result without objects counts as background throughout.")
            return self._from_rois(image, [])
        raise NotAnnotatedError(
            f"{image.name} has no annotations. In Fiji, outline each object and press B to add it to the "
            "overlay, then save as TIFF. Or name a RoiSet.zip, label image or CSV of points with --rois."
            + (" Its unnamed selection is used only with --rois selection." if selection else "")
        )

    def _from_folders(self, image: Image, path: Path, folders: dict[str, Path]) -> Drawing:
        # Data sets often give the same objects in several forms, so only points are added to another kind.
        preferred = (
            ("masks", "labels") if self.options.get("labels_are") == "classes" else ("labels", "masks")
        )
        kind, *others = (kind for kind in (*preferred, "rois", "points") if kind in folders)
        drawing = self.read(image, self.neighbours.partner(path, folders[kind]), kind)
        for other in others:
            if other == "points":
                more = self.read(image, self.neighbours.partner(path, folders[other]))
                files = drawing.annotation_files + more.annotation_files
                drawing = replace(drawing, points=[*drawing.points, *more.points], annotation_files=files)
            else:
                say(f"The annotations in {folders[kind]} are used, and not those in {folders[other]}.")
        return drawing

    def _from_rois(self, image: Image, rois: Sequence[Roi]) -> Drawing:
        if rois and not _annotates(rois, image):
            raise NotAnnotatedError(
                f"The ROIs of {image.name} are only text, arrows or scale bars. Outline the objects."
            )
        return self._blank_if_empty(self._with_meaning(drawing_of(image, rois, self.doubt)))

    def _with_meaning(self, drawing: Drawing) -> Drawing:
        labels_are = self.options.get("labels_are")
        if drawing.mask is None or labels_are is None:
            return drawing
        return replace(drawing, mask=replace(drawing.mask, are_classes=labels_are == "classes"))

    @staticmethod
    def _blank_if_empty(drawing: Drawing) -> Drawing:
        """An empty list of objects says that there are none, as an empty label image does."""
        if drawing.mask or drawing.shapes or drawing.points:
            return drawing
        return replace(
            drawing, mask=Mask.from_values(np.zeros(drawing.image.grid, np.int32), drawing.image.name, False)
        )


def _rois_in_file(path: Path, image: Image) -> list[Roi]:
    """ImageJ names a saved selection after its file. The image's own name is no class."""
    rois = read_roi_file(path)
    if path.suffix.lower() == ".roi" and rois[0].name == path.stem in (Path(image.name).stem, image.name):
        return [replace(rois[0], name=None)]
    return rois


def _annotates(rois: Sequence[Roi], image: Image) -> bool:
    return any(is_mask(roi, image) if roi.is_image else roi.is_annotation for roi in rois)


def _is_deliberate(selection: Roi) -> bool:
    """TIFFs often carry a stray click, or the last ROI that was picked in the ROI Manager."""
    if selection.is_points and len(selection.vertices) > 1:
        return True
    return selection.is_annotation and not is_automatic(selection.name)
