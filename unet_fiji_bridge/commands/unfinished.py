"""What a run keeps of its work until it ends, so that an interrupted one can go on.

An image's working folder is named after all that its result depends on. Work from another model, other
settings or a changed input is therefore never found.
"""

import hashlib
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge import __version__
from unet_fiji_bridge.shelves import Arrays, FolderShelf
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.lazy import channels_in, reading_boxes

_FOLDER = ".unfinished"


@dataclass(frozen=True)
class Unfinished:
    shelf: FolderShelf

    @classmethod
    def of(cls, output: Path, stem: str, *depends_on: object) -> "Unfinished":
        return cls(FolderShelf(_folder_of(output, stem) / _digest([__version__, *depends_on])))

    def note_saved(self, findings: Arrays, paths: Sequence[Path]) -> None:
        self.shelf.put("saved", {**findings, "files": _stamp_array(paths)})

    def saved(self, paths: Sequence[Path]) -> Arrays | None:
        """The findings, if the files are still those that were written from them."""
        if "saved" not in self.shelf:
            return None
        findings = self.shelf.get("saved")
        return findings if np.array_equal(findings["files"], _stamp_array(paths)) else None


def _folder_of(output: Path, stem: str) -> Path:
    return output.absolute() / _FOLDER / _digest([stem])


def forget(output: Path, stems: Iterable[str]) -> None:
    for stem in stems:
        shutil.rmtree(_folder_of(output, stem), ignore_errors=True)
    with suppress(OSError):  # Other images are unfinished.
        (output / _FOLDER).rmdir()


def file_stamp(paths: Iterable[Path], strict: bool = True) -> str:
    """It changes whenever one of the files does, or one in a folder among them.

    Tools can keep the time of modification, so a `strict` stamp has the time of the last change of any
    kind too. A backup program may move that one, which is a reason to start afresh, but not to fail.
    """
    files = (file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path]))
    statuses = ((file.name, file.stat()) for file in files if file.is_file())
    return _digest((name, s.st_size, s.st_mtime_ns, strict and s.st_ctime_ns) for name, s in statuses)


def pixel_stamp(image: Image) -> str:
    """For an image that was given in memory."""
    pixels, digest = image.whole.pixels, hashlib.sha256()
    for box in reading_boxes(pixels):
        digest.update(np.ascontiguousarray(channels_in(pixels, box)).data)
    chosen = pixel_stamp(Image(image.pixels)) if image.chosen_from else None
    return _digest(
        [digest.hexdigest(), chosen, pixels.shape, pixels.dtype, image.voxel_size_um, image.frame_interval_s]
    )


def _stamp_array(paths: Sequence[Path]) -> NDArray[np.uint8]:
    return np.frombuffer(file_stamp(paths).encode(), np.uint8)


def _digest(facts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for fact in facts:
        digest.update(f"{fact!r}\n".encode())
    return digest.hexdigest()[:24]
