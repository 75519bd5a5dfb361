"""Opening HDF5 files that come from strangers, and writing them whole or not at all."""

import io
import math
import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, replacing

MAX_BYTES = 8 * 2**30
MAX_ENTRIES = 20_000

# Deflate packs at most 1032 to 1, so a file that claims more does not hold what it claims.
_MAX_COMPRESSION = 1100
_HARMLESS_BYTES = 64 * 2**20
_DAMAGED = "It is damaged or incomplete. Copy or download it again."


@contextmanager
def open_hdf5(path: PathLike, *, max_bytes: int = MAX_BYTES) -> Iterator[h5py.File]:
    """Open a file for reading, once it is known to be self-contained and to unpack to at most `max_bytes`.

    HDF5 finds most damage only on reading, so h5py's errors inside the block become `InputError` too.
    """
    path = Path(path)
    _check_signature(path)
    try:
        with h5py.File(path, "r") as file:
            _check_contents(file, path, max_bytes)
            yield file
    except Exception as error:
        if not _came_from_h5py(error):
            raise
        raise InputError(f"Cannot read {path}: {error}. {_DAMAGED}") from error


@contextmanager
def new_hdf5(path: PathLike) -> Iterator[h5py.File]:
    """HDF5 does not recover from a full disk, so it writes to memory and Python writes the file."""
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        yield file
    with replacing(path) as partial, partial.open("wb") as stream:
        stream.write(content.getbuffer())
        # Otherwise a power cut could leave an empty file in place of the last checkpoint.
        stream.flush()
        os.fsync(stream.fileno())


def _check_signature(path: Path) -> None:
    try:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the name and the folder.")
        if not path.is_file():
            raise InputError(f"{path} is not a file. Choose an .h5 file.")
        with path.open("rb") as stream:
            start = stream.read(64)
        if start.startswith(b"version https://git-lfs"):
            raise InputError(f"{path} is only a Git LFS placeholder. Get the real file with `git lfs pull`.")
        if not h5py.is_hdf5(path):
            raise InputError(f"{path} is not an HDF5 file. Choose an .h5 file, or download it again.")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def _check_contents(file: h5py.File, path: Path, max_bytes: int) -> None:
    # Links are listed without being followed: following one is what opens another file.
    links: list[tuple[bytes, int]] = []

    def note(name: bytes, info: h5py.h5l.LinkInfo) -> bool | None:
        links.append((name, info.type))
        return len(links) > MAX_ENTRIES or None

    if file.id.links.visit(note, info=True):
        raise InputError(f"{path} has more than {MAX_ENTRIES} entries. Check that it is the right file.")

    limit = min(max_bytes, max(_HARMLESS_BYTES, _MAX_COMPRESSION * path.stat().st_size))
    total = 0
    for name, kind in links:
        if kind == h5py.h5l.TYPE_SOFT:
            continue
        if kind != h5py.h5l.TYPE_HARD:
            raise _reaches_outside(path, name)
        entry = file[name]
        if not isinstance(entry, h5py.Dataset):
            continue
        if entry.external or entry.is_virtual:
            raise _reaches_outside(path, name)
        total += _bytes_to_read(entry)
        if total > limit:
            raise InputError(
                f"{path} claims to hold {total / 2**20:,.0f} MB or more (at '{_shown(name)}'), and the limit "
                f"for this file is {limit / 2**20:,.0f} MB. Check that it is the right file, and undamaged."
            )


def _bytes_to_read(dataset: h5py.Dataset) -> int:
    # A chunk is unpacked whole, and may be far larger than its dataset.
    elements = max(math.prod(dataset.shape or ()), math.prod(dataset.chunks or ()))
    return int(elements * dataset.id.get_type().get_size())


def _reaches_outside(path: Path, name: bytes) -> InputError:
    return InputError(
        f"{path} refers to other files on this computer (at '{_shown(name)}'), which is not safe to follow. "
        "Ask its author for a copy that holds all its data."
    )


def _shown(name: bytes) -> str:
    return name.decode(errors="replace")


def _came_from_h5py(error: Exception) -> bool:
    """h5py raises half a dozen built-in types, which the caller's own mistakes raise as well."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    return not isinstance(error, InputError) and any(name.partition(".")[0] == "h5py" for name in modules)
