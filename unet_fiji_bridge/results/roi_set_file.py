"""The `.rois.zip` of a result. The ROI Manager saves a new zip, which lacks the comment that ours have."""

from collections.abc import Sequence
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from unet_fiji_bridge.imagej.roi_files import write_roi_set
from unet_fiji_bridge.results.saving import not_replaced
from unet_fiji_bridge.values.roi import Roi


def write_marked_roi_set(path: Path, rois: Sequence[Roi]) -> None:
    write_roi_set(path, rois)
    with ZipFile(path, "a") as archive:
        archive.comment = _mark(archive)


def refuse_losing_roi_set(path: Path) -> None:
    if not path.is_file():
        return
    try:
        with ZipFile(path) as archive:
            if archive.comment != _mark(archive):
                raise not_replaced(path, "has been edited, or is not a result of unet-fiji")
    except BadZipFile as error:
        raise not_replaced(path, "exists and cannot be read") from error


def _mark(archive: ZipFile) -> bytes:
    return f"unet-fiji {sum(member.CRC for member in archive.infolist()):x}".encode()
