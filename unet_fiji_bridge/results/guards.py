"""What must be true of a file before a new result takes its name."""

from collections.abc import Callable, Sequence
from pathlib import Path

from unet_fiji_bridge.annotations import folders
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import refuse_overwriting
from unet_fiji_bridge.imagej.ome_zarr import ZARR_SUFFIX, is_zarr
from unet_fiji_bridge.results.label_file import refuse_losing_labels
from unet_fiji_bridge.results.overlay_file import refuse_losing_corrections, source_of
from unet_fiji_bridge.results.roi_set_file import refuse_losing_roi_set
from unet_fiji_bridge.results.table import refuse_losing_table
from unet_fiji_bridge.values.image import Image

_GUARDS: dict[str, Callable[[Path], None]] = {
    folders.TABLE_ENDING: refuse_losing_table,
    folders.LABELS_ENDING: refuse_losing_labels,
    folders.ZARR_LABELS_ENDING: refuse_losing_labels,
    folders.ROI_SET_ENDING: refuse_losing_roi_set,
}


def refuse_losing(paths: Sequence[Path], image: Image | None = None) -> None:
    """Stop if one of a result's `paths` is the input, a file of the user's, or a result that was edited."""
    refuse_overwriting(paths, [image.path] if image and image.path else [])
    for path in paths:
        if path.exists() and not (is_zarr(path) if path.suffix == ZARR_SUFFIX else path.is_file()):
            raise InputError(f"Cannot write {path}: that name is taken. Choose another output folder.")

    def guard_overlay(path: Path) -> None:
        refuse_losing_corrections(path, lambda: source_of(image) if image else None)

    for ending, guard in {folders.OVERLAY_ENDING: guard_overlay, **_GUARDS}.items():
        for path in paths:
            if path.name.endswith(ending):
                guard(path)
