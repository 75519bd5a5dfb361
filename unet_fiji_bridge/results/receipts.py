"""The hidden file beside a result, which says what it was made from and which files are as we wrote them."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unet_fiji_bridge.values.image import Image

_ENDING = ".receipt"
_SAMPLE_PX = 1024


class Source(NamedTuple):
    """An image that has been moved keeps its pixels, and one that has been edited keeps its place."""

    place: str
    """Empty for an array."""
    pixels: str
    """A checksum of a sample. Empty if that is blank, as it is in many images."""

    @classmethod
    def of(cls, image: Image) -> "Source":
        frames, slices, *plane = image.grid
        rows, columns = (slice(max(n - _SAMPLE_PX, 0) // 2, min((n + _SAMPLE_PX) // 2, n)) for n in plane)
        sample = np.nan_to_num(image.whole.pixels[frames // 2, :, slices // 2, rows, columns])
        is_blank = (sample == sample[:, :1, :1]).all()
        return cls(
            str(image.path.resolve()) if image.path else "",
            "" if is_blank else hashlib.sha256(sample.tobytes()).hexdigest(),
        )


class Receipt(NamedTuple):
    sources: list[Source]
    """One image, or those of a series."""
    checksums: list[str]

    @classmethod
    def read(cls, path: Path) -> "Receipt":
        """One that is lost or damaged vouches for nothing."""
        try:
            stored = json.loads(path.read_bytes())
            return cls([Source(*source) for source in stored["sources"]], list(stored["checksums"]))
        except (OSError, ValueError, TypeError, KeyError):
            return cls([], [])

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(self._asdict(), indent=1), encoding="ascii")

    def is_of_other_images(self, sources: Iterable[Source]) -> bool:
        places, pixels = {own.place for own in self.sources}, {own.pixels for own in self.sources} - {""}
        return bool(places) and not any(each.place in places or each.pixels in pixels for each in sources)


def receipt_path(folder: Path, stem: str) -> Path:
    return folder / f".{stem}{_ENDING}"


def is_receipt(name: str) -> bool:
    return name.startswith(".") and name.endswith(_ENDING)


def checksum_of(path: Path) -> str:
    """Of a file, or of all those in a folder."""
    digest = hashlib.sha256()
    for part in sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]:
        with part.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
