"""ImageJ's binary ROI records: the content of a .roi file, and of each item in a TIFF's overlay."""

from collections.abc import Iterable

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.roi_decoding import DamagedRoiError, decode_roi
from unet_fiji_bridge.imagej.roi_encoding import encode_roi
from unet_fiji_bridge.values.roi import Roi

__all__ = ["check_roi_count", "decode_roi", "decode_roi_in", "decode_rois", "encode_roi"]

MAX_ROIS = 2_000_000


def decode_rois(records: Iterable[bytes], source: str) -> list[Roi]:
    """Decode the records that were found in the file `source`."""
    records = list(records)
    check_roi_count(len(records), source)
    return [decode_roi_in(record, source, number) for number, record in enumerate(records, 1)]


def decode_roi_in(record: bytes, source: str, which: int | str) -> Roi:
    try:
        return decode_roi(record)
    except DamagedRoiError as error:
        raise InputError(
            f"ROI {which} in {source} is damaged: {error}. Save the ROIs again from ImageJ, or use a backup."
        ) from None


def check_roi_count(count: int, source: str) -> None:
    if count > MAX_ROIS:
        raise InputError(
            f"{source} holds {count:,} ROIs, and the limit is {MAX_ROIS:,}. "
            "Use a label image, or parts of the image."
        )
