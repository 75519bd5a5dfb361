"""The files that a command would read, which are the ones that go to the server."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from unet_fiji_bridge.annotations import folders
from unet_fiji_bridge.commands.models import GENERAL
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.images import IMAGE_SUFFIXES, files_of
from unet_fiji_bridge.remote.wire import INPUTS, mirrored

_ANNOTATED = ("data", "validation", "against", "rois")
_PATHS = ("images", "model", "from_", "weights", "network", *_ANNOTATED)
_WORDS = {"model": GENERAL, "from_": GENERAL, "rois": "selection"}
"""Values that name no file."""


class Inputs:
    def __init__(self) -> None:
        self.files: dict[str, Path] = {}
        """By their names in the job's folder."""
        self._neighbours = folders.Neighbours()

    def take(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Note their files, and give the arguments with a `Path` wherever one is meant."""
        return {option: self._taken(option, value) for option, value in arguments.items()}

    def name_of(self, path: Path) -> str:
        """An `Image` in memory names its file too, in which its annotations are looked for."""
        if _name(path) not in self.files and path.is_file():
            self._add(self._with_annotations(path))
        return _name(path)

    def _taken(self, option: str, value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(self._taken(option, item) for item in value)
        if not isinstance(value, os.PathLike) and not (isinstance(value, str) and option in _PATHS):
            return value
        if str(value).lower() == _WORDS.get(option):
            return _WORDS[option]
        path = folders.existing(value)
        if option == "images":
            self._add(folders.find_images(path))
        elif option in _ANNOTATED:
            self._add(
                self._data_set(path, option) if folders.is_folder(path) else self._with_annotations(path)
            )
        elif path.is_dir():
            raise InputError(f"{path} is a folder, and --{option.strip('_')} needs a file.")
        else:
            self._add([path])
        return path

    def _add(self, paths: Iterable[Path]) -> None:
        for path in paths:
            # An OME-Zarr is a folder, and an OME-TIFF may keep its pixels in other files.
            files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else files_of(path)
            self.files |= {_name(file): file for file in files}

    def _data_set(self, folder: Path, option: str) -> list[Path]:
        images = folders.subfolder(folder, "images") or folder
        # Tables that lie among the images of a data set are never read.
        suffixes = (
            folders.ANNOTATION_SUFFIXES
            if option in ("rois", "against")
            else (*IMAGE_SUFFIXES, *folders.ROI_SUFFIXES)
        )
        found = [*folders.images_in(images), *folders.files_in(images, suffixes)]
        for beside in self._neighbours.set_folders(images / "any").values():
            found += folders.files_in(beside, folders.ANNOTATION_SUFFIXES)
        if not found:
            raise InputError(f"There are no images or annotations in {folder}.")
        return found

    def _with_annotations(self, image: Path) -> Iterator[Path]:
        yield image
        if image.suffix.lower() in IMAGE_SUFFIXES or image.is_dir():
            neighbours = self._neighbours
            yield from _found(lambda: neighbours.roi_file(image), image.parent, folders.ROI_SUFFIXES)
            for folder in neighbours.set_folders(image).values():
                yield from _found(
                    partial(neighbours.partner, image, folder), folder, folders.ANNOTATION_SUFFIXES
                )


def _found(look: Callable[[], Path | None], folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Where no one file fits, the server gets all candidates, and objects only if it needs one."""
    try:
        return list(filter(None, [look()]))
    except InputError:
        return folders.files_in(folder, suffixes)


def _name(path: Path) -> str:
    return f"{INPUTS}/{mirrored(path)}"
