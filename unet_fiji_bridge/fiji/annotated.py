"""Which of the things open in Fiji are the annotations: the user's own work comes before a mere result."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.caller import Caller
from unet_fiji_bridge.fiji.corrections import is_untouched, result_marks
from unet_fiji_bridge.files import replacing
from unet_fiji_bridge.imagej.images import read_image, read_rois_in, read_stored
from unet_fiji_bridge.imagej.tiff_reading import TiffRois
from unet_fiji_bridge.imagej.tiff_writing import write_tiff
from unet_fiji_bridge.reporting import Reporter, reporting_to, say


def current_image(fiji: Caller) -> Path:
    """The ROI Manager annotates it if its overlay holds none of the user's work."""
    path, manager = fiji.current_image().path, fiji.roi_manager()
    held = read_rois_in(path)
    is_vacant = not held.overlay or (_is_drawn(manager) and is_untouched(held))
    if (manager.overlay and is_vacant) or _corrects(manager, held):
        _annotate(path, manager)
    return path


def current_image_with_manager(fiji: Caller) -> Path:
    path, manager = fiji.current_image().path, fiji.roi_manager()
    if not manager.overlay:
        raise InputError("The ROI Manager is empty. Add the outlines to it, or leave out rois=manager.")
    _annotate(path, manager)
    return path


def open_images(fiji: Caller) -> list[Path]:
    """Those with annotations in their overlay, less the untouched results on copies of the others."""
    sent = {image.path: read_rois_in(image.path) for image in fiji.images_with_overlay()}
    overlaid = {path: held for path, held in sent.items() if _has_annotations(held)}
    manager, own = fiji.roi_manager(), []
    for path, held in overlaid.items():
        if _corrects(manager, held):
            _annotate(path, manager)
            own.append(path)
        elif not is_untouched(held):
            own.append(path)
    if not own and _is_drawn(manager):
        return [current_image(fiji)]
    return sorted(path for path in overlaid if path in own or not _is_copy(path, own))


def _has_annotations(held: TiffRois) -> bool:
    return any(roi.is_annotation for roi in held.overlay)


def _is_drawn(manager: TiffRois) -> bool:
    """All by hand. Nothing says which image such ROIs belong to, so they go with the current one."""
    return bool(manager.overlay) and not result_marks(manager)


def _corrects(manager: TiffRois, held: TiffRois) -> bool:
    """Whether both got the same result, and only the ROI Manager's has been corrected."""
    is_same_result = bool(result_marks(manager) & result_marks(held))
    return is_same_result and not is_untouched(manager) and is_untouched(held)


def _annotate(path: Path, manager: TiffRois) -> None:
    """In the job's copy of the image."""
    say(f"{path.name}: the {len(manager.overlay)} ROIs in the ROI Manager are its annotations.")
    with reporting_to(Reporter()), replacing(path) as partial:
        write_tiff(partial, read_image(path), manager.overlay)


def _is_copy(path: Path, originals: Sequence[Path]) -> bool:
    for original in originals:
        if np.array_equal(read_stored(path).pixels, read_stored(original).pixels):
            say(f"{path.name} is left out: it is an uncorrected result on a copy of {original.name}.")
            return True
    return False
