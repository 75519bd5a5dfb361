"""The public data sets, annotated in the ways that `accuracy.py` trains on."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from unet_fiji_bridge.annotations.sources import read_examples
from unet_fiji_bridge.imagej.stacks import position_fields
from unet_fiji_bridge.imagej.tiff_writing import write_tiff
from unet_fiji_bridge.results.detections import Detections
from unet_fiji_bridge.results.objects import objects_of
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.values.labels import Example
from unet_fiji_bridge.values.roi import Kind, Roi


def images_of(data_set: str, split: str) -> list[Path]:
    return sorted((Path(os.environ["UNET_FIJI_DATA"]) / data_set / split / "images").iterdir())


def as_given(images: list[Path], folder: Path) -> None:
    """images/ beside labels/."""
    for kind in ("images", "labels"):
        (folder / kind).mkdir(parents=True)
        for image in images:
            (folder / kind / image.name).symlink_to(image.parent.parent / kind / image.name)


def as_centres(images: list[Path], folder: Path) -> None:
    """Each object's centroid in a multi-point ROI."""
    for example in read_examples(images):
        _save(example, Detections.at_centroids(_as_result(example)).rois, folder)


def as_eight_slices(images: list[Path], folder: Path) -> None:
    """ROIs on eight evenly spaced slices, and `ignore` over all others."""
    for example in read_examples(images):
        _, slices, height, width = example.image.grid
        chosen = ((np.arange(8) + 0.5) * slices / 8).astype(int)
        rois = [roi for roi in _as_result(example).rois if roi.position - 1 in chosen]
        cover = Roi(Kind.RECTANGLE, box=(0, 0, width, height), name="ignore")
        rois += [
            replace(cover, **position_fields(0, z, example.image)) for z in range(slices) if z not in chosen
        ]
        _save(example, rois, folder)


def as_ten_cells(images: list[Path], folder: Path) -> None:
    """One image, ignored but for the smallest square about its median object that shows ten whole ones."""
    example = read_examples(images[:1])[0]
    _, _, height, width = example.image.grid
    result = _as_result(example)
    boxes = np.array([[(part.start, part.stop) for part in found.box[1:]] for found in result.objects])
    reaches = np.sort(np.abs(boxes[None] - boxes.mean(axis=2)[:, None, :, None]).max(axis=(2, 3)), axis=1)[
        :, 9
    ]
    middle = np.argsort(reaches)[len(reaches) // 2]
    top, left = (boxes[middle].mean(axis=1) - reaches[middle]).astype(int)
    side = int(2 * reaches[middle]) + 1
    around = [
        (0, 0, width, top),
        (0, top + side, width, height),
        (0, 0, left, height),
        (left + side, 0, width, height),
    ]
    covers = [Roi(Kind.RECTANGLE, box=box, name="ignore") for box in around if min(box[2:]) > 0]
    # What the square cuts is ignored too, so that exactly ten objects are annotated.
    distances = np.abs(boxes - boxes[middle].mean(axis=1)[:, None]).max(axis=(1, 2))
    order = np.argsort(distances)
    others = [replace(result.rois[index], name="ignore") for index in order[10:]]
    _save(example, [*covers, *others, *(result.rois[index] for index in order[:10])], folder)


def as_saved_by_imagej(images: list[Path], folder: Path) -> None:
    """ImageJ itself turns each label into a ROI and saves the TIFF. None of our code takes part."""
    import imageio.v3 as imageio

    ij = _imagej()
    folder.mkdir(parents=True)
    for path in images:
        labels_path = path.parent.parent / "labels" / path.name
        image, labels = ij.IJ.openImage(str(path)), ij.IJ.openImage(str(labels_path)).getProcessor()
        overlay = ij.gui.Overlay()
        for value in np.trim_zeros(np.unique(imageio.imread(labels_path))).tolist():
            labels.setThreshold(value, value, labels.NO_LUT_UPDATE)
            overlay.add(ij.plugin.filter.ThresholdToSelection().convert(labels), f"nucleus#{value}")
        image.setOverlay(overlay)
        ij.IJ.saveAsTiff(image, str(folder / f"{path.stem}.tif"))


def opened_by_imagej(results: Path) -> str:
    """Whether ImageJ finds in each overlay the named ROIs that fill the label image beside it."""
    import tifffile

    ij, overlays, agreeing, roi_count = _imagej(), sorted(results.glob("*.overlay.tif")), 0, 0
    for path in overlays:
        labels = tifffile.imread(str(path).replace(".overlay.", ".labels."))
        painted = ij.process.ShortProcessor(*labels.shape[::-1])
        for roi in ij.IJ.openImage(str(path)).getOverlay().toArray():
            painted.setValue(int(roi.getName().removeprefix("nucleus#")))
            painted.fill(roi)
            roi_count += 1
        agreeing += np.array_equal(painted.getPixels(), labels.ravel())
    return f"ImageJ's fill of {roi_count} ROIs equals the labels in {agreeing} of {len(overlays)} images"


def _imagej():
    import jpype

    if not jpype.isJVMStarted():
        jar = os.environ.get("IMAGEJ_JAR", "/usr/share/java/ij.jar")
        jpype.startJVM("-Djava.awt.headless=true", classpath=[jar], convertStrings=True)
    return jpype.JPackage("ij")


def _as_result(example: Example) -> Result:
    return Result(example.image, objects_of(example.labels), ("cell",), example.labels.dims)


def _save(example: Example, rois: list[Roi], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_tiff(folder / f"{Path(example.image.name).stem}.tif", example.image, rois)
