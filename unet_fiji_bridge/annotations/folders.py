"""Finding images in folders, and the files that hold their annotations."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.annotations.point_tables import TABLE_SUFFIXES
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.imagej.images import IMAGE_SUFFIXES
from unet_fiji_bridge.imagej.ome_zarr import ZARR_SUFFIX, is_zarr

ROI_SUFFIXES = (".zip", ".roi")
LABELS_ENDING, OVERLAY_ENDING, PROBABILITIES_ENDING = ".labels.tif", ".overlay.tif", ".probabilities.tif"
ZARR_LABELS_ENDING, ZARR_PROBABILITIES_ENDING = ".labels.zarr", ".probabilities.zarr"
ROI_SET_ENDING, TABLE_ENDING = ".rois.zip", ".csv"
CURVES_ENDING, WOUND_PLOT_ENDING = ".curves.png", ".wound.png"

ANNOTATION_SUFFIXES = (*IMAGE_SUFFIXES, *ROI_SUFFIXES, *TABLE_SUFFIXES)
_OUR_IMAGES = (
    *(LABELS_ENDING, OVERLAY_ENDING, PROBABILITIES_ENDING, CURVES_ENDING, WOUND_PLOT_ENDING),
    *(ZARR_LABELS_ENDING, ZARR_PROBABILITIES_ENDING),
)
_KIND_IN_NAME = re.compile(r"[ ._-](labels?|masks?|rois?|roiset|points)$")


def find_images(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The given files, and the images in the given folders in natural order, without our own outputs."""
    found: list[Path] = []
    several = paths if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    for path in map(existing, several):
        if not is_folder(path):
            found.append(path)
        elif images := images_in(subfolder(path, "images") or path):
            found += images
        else:
            raise InputError(
                f"There are no TIFF, OME-Zarr, PNG, JPEG or BMP images in {path}, other than results."
            )
    return list(dict.fromkeys(found))


def training_images(folder: Path) -> list[list[Path]]:
    """For each image, the files that may hold its annotations: itself, then the overlay made from it."""
    folder = subfolder(folder, "images") or folder
    overlays = {_key(path.name[: -len(OVERLAY_ENDING)]): path for path in files_in(folder, (OVERLAY_ENDING,))}
    choices = [[image, *filter(None, [overlays.pop(_key(image.stem), None)])] for image in images_in(folder)]
    choices += [[overlay] for overlay in overlays.values()]
    if not choices:
        raise InputError(
            f"There are no images in {folder}. Give a folder of annotated TIFFs, or images/ beside labels/."
        )
    return sorted(choices, key=lambda paths: _natural(paths[0]))


def existing(path: PathLike) -> Path:
    if not Path(path).exists():
        raise InputError(f"There is no file or folder {path}.")
    return Path(path)


def images_in(folder: Path) -> list[Path]:
    images = files_in(folder, (*IMAGE_SUFFIXES, ZARR_SUFFIX))
    return [path for path in images if not path.name.lower().endswith(_OUR_IMAGES)]


def is_folder(path: Path) -> bool:
    """An OME-Zarr is a folder too, but it stands for one image."""
    return path.is_dir() and not is_zarr(path)


def files_in(folder: Path, endings: tuple[str, ...]) -> list[Path]:
    """In natural order: t2 before t10. Hidden files are what macOS and interrupted runs leave behind."""
    wanted = (path for path in _entries(folder) if path.name.lower().endswith(endings))
    shown = (path for path in wanted if not path.name.startswith("."))
    return sorted((path for path in shown if path.is_file() or is_zarr(path)), key=_natural)


def subfolder(folder: Path, name: str) -> Path | None:
    return next((path for path in _entries(folder) if path.name.lower() == name and path.is_dir()), None)


class Neighbours:
    """Finds the files that belong to an image. Each folder is listed once, however many images ask."""

    def __init__(self) -> None:
        self._indexes: dict[Path, tuple[dict[str, list[Path]], dict[str, list[Path]]]] = {}
        self._sets: dict[Path, dict[str, Path]] = {}

    def set_folders(self, image: Path) -> dict[str, Path]:
        """For an image in `images/`: those of labels/, masks/, rois/ and points/ that lie beside it."""
        folder = image.parent
        if folder not in self._sets:
            full = folder.absolute()
            kinds = ("labels", "masks", "rois", "points") if full.name.lower() == "images" else ()
            self._sets[folder] = {kind: found for kind in kinds if (found := subfolder(full.parent, kind))}
        return self._sets[folder]

    def partner(self, image: Path, folder: Path) -> Path:
        """The one file in `folder` with the image's base name."""
        found = self._named_like(image, folder, ANNOTATION_SUFFIXES)
        if not found:
            raise InputError(
                f"{image.name} has no file of the same name in {folder}. Add one, or move the image away."
            )
        return _only(found, image)

    def roi_file(self, image: Path) -> Path | None:
        """A ROI file beside the image that has its name, or a RoiSet.zip if the image is alone there."""
        found = self._named_like(image, image.parent, ROI_SUFFIXES)
        if found := [path for path in found if not path.name.endswith(ROI_SET_ENDING)]:
            return _only(found, image)
        shared = self._named_like(image.with_name("RoiSet.zip"), image.parent, ROI_SUFFIXES)
        return shared[0] if shared and len(images_in(image.parent)) == 1 else None

    def _named_like(self, image: Path, folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
        if folder not in self._indexes:
            exact, tagged = self._indexes[folder] = ({}, {})
            for path in files_in(folder, ANNOTATION_SUFFIXES):
                exact.setdefault(_key(path.stem), []).append(path)
                tagged.setdefault(_KIND_IN_NAME.sub("", _key(path.stem)), []).append(path)
        for index in self._indexes[folder]:
            named = index.get(_key(image.stem), []) + index.get(_key(image.name), [])
            if found := [path for path in named if path.suffix.lower() in suffixes]:
                return found
        return []


def _only(found: Sequence[Path], image: Path) -> Path:
    if len(found) > 1:
        raise InputError(f"{listing([str(path) for path in found])} all fit {image.name}. Keep one of them.")
    return found[0]


def _entries(folder: Path) -> list[Path]:
    try:
        return list(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error


def _key(name: str) -> str:
    """macOS and Windows store the same name with other accents and capitals."""
    return unicodedata.normalize("NFC", name).casefold()


def _natural(path: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", _key(path.stem))
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], path.name
