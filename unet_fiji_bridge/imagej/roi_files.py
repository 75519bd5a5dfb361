"""ROIs in files of their own: a .roi file, or the ROI Manager's RoiSet.zip."""

import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import Path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, replacing
from unet_fiji_bridge.imagej.roi_records import check_roi_count, decode_roi_in, encode_roi
from unet_fiji_bridge.values.roi import Roi

# What zipfile raises for damaged, encrypted and oddly compressed archives.
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
    OSError,
    OverflowError,
)
_END_RECORD_SIZE = 22
_LISTED_ENTRY = b"PK\1\2"
_LARGEST_RECORD = 2**28
MAX_UNPACKED_BYTES = 2**31
_UNFIT_FOR_FILE_NAMES = re.compile(r"[/\\\x00-\x1f\ud800-\udfff]|^\.")


def read_roi_file(path: PathLike) -> list[Roi]:
    """The ROIs of a .roi or .zip file, in order. As in ImageJ, one without a name takes that of its file."""
    path = Path(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    if data.startswith(b"Iout") or (path.suffix.lower() == ".roi" and not data.startswith(b"PK")):
        return [_named(decode_roi_in(data, str(path), 1), path.stem)]
    # Counted first, because zipfile takes much memory just to list them.
    check_roi_count(data.count(_LISTED_ENTRY), str(path))
    try:
        with zipfile.ZipFile(BytesIO(data)) as archive:
            _check_unpacked_size(archive, path)
            _check_directory(archive, data)
            # Entries are taken one by one and not by name, since names may repeat.
            rois = [_read_entry(archive, entry, str(path)) for entry in archive.infolist() if _is_roi(entry)]
            if archive.infolist() and not rois:
                raise InputError(f"{path} holds no .roi files. Choose a zip that the ROI Manager saved.")
            return rois
    except InputError:
        raise
    except _ZIP_ERRORS as error:
        raise InputError(
            f"{path} is not a .roi file or an intact zip of them. Save the ROIs again from the ROI Manager."
        ) from error


def _check_unpacked_size(archive: zipfile.ZipFile, path: Path) -> None:
    size = sum(entry.file_size for entry in archive.infolist() if _is_roi(entry))
    if size > MAX_UNPACKED_BYTES:
        raise InputError(
            f"{path} claims to hold {size / 2**30:.1f} GB of ROIs, and the limit is "
            f"{MAX_UNPACKED_BYTES // 2**30} GB. Check that it is the right file, and undamaged."
        )


def _check_directory(archive: zipfile.ZipFile, data: bytes) -> None:
    """A zip's list of entries has no checksum, and damage to it could hide a ROI without any error."""
    end = data[-_END_RECORD_SIZE - len(archive.comment) :]
    count = int.from_bytes(end[10:12], "little")
    if end.startswith(b"PK\5\6") and count not in (len(archive.infolist()) & 0xFFFF, 0xFFFF):
        raise zipfile.BadZipFile("entries are missing")
    for entry in archive.infolist():
        if not _is_roi(entry):
            archive.open(entry).close()  # This compares the listed name with the entry's own copy.


def _file_name(entry: zipfile.ZipInfo) -> str:
    return entry.filename.rpartition("/")[2]


def _is_roi(entry: zipfile.ZipInfo) -> bool:
    # macOS adds a "._" twin of each file that it compresses.
    return entry.filename.lower().endswith(".roi") and not _file_name(entry).startswith("._")


def _read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, source: str) -> Roi:
    try:
        with archive.open(entry) as file:
            record = file.read(_LARGEST_RECORD)
    except _ZIP_ERRORS as error:
        raise InputError(
            f"ROI {entry.filename} in {source} cannot be unpacked ({error}). "
            "Save the ROIs again from the ROI Manager, or use a backup."
        ) from error
    return _named(decode_roi_in(record, source, entry.filename), _file_name(entry)[: -len(".roi")])


def _named(roi: Roi, fallback: str) -> Roi:
    return roi if roi.name else replace(roi, name=fallback)


def write_roi_set(path: PathLike, rois: Iterable[Roi]) -> None:
    """Write a zip that the ROI Manager opens, in place of any file at `path`."""
    rois = list(rois)
    # In memory, because zipfile seeks back over each entry, which is slow on a file.
    content = BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for roi, name in zip(rois, _entry_names(rois), strict=True):
            archive.writestr(f"{name}.roi", encode_roi(roi))
    with replacing(path) as partial:
        partial.write_bytes(content.getbuffer())


def _entry_names(rois: list[Roi]) -> Iterator[str]:
    """Distinct names as the ROI Manager makes them: cell, cell-1, cell-2. The records keep the true names."""
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    for number, roi in enumerate(rois, 1):
        name = wanted = _UNFIT_FOR_FILE_NAMES.sub("_", roi.name or f"{number:04d}")[:200]
        while name in taken:
            repeats[wanted] += 1
            name = f"{wanted}-{repeats[wanted]}"
        taken.add(name)
        yield name
