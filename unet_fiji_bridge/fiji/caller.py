"""The Fiji that sent a job, as the worker sees it: where images come from, and where results are shown."""

import re
import shutil
import time
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.jobs import Job, Request
from unet_fiji_bridge.imagej.images import IMAGE_SUFFIXES, read_rois_in
from unet_fiji_bridge.imagej.tiff_reading import TiffRois
from unet_fiji_bridge.imagej.tiff_writing import write_tiff
from unet_fiji_bridge.job_folders import JobReporter
from unet_fiji_bridge.reporting import CallerGone
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.roi import Roi

_STOPPED_AFTER_S = 5
_PLOT_EVERY_S = 1
_MOST_PLOT_POINTS = 400
_UNFIT_FOR_FILES = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.')


class OpenImage(NamedTuple):
    path: Path
    """A copy of what Fiji has in memory, named after the title, so that messages use that name."""
    stem: str
    """The title without its suffix."""


def stem_of(title: str) -> str:
    stem, dot, suffix = title.rpartition(".")
    return stem if stem and f"{dot}{suffix}".lower() in IMAGE_SUFFIXES else title


class Caller(JobReporter):
    def __init__(self, job: Job, request: Request) -> None:
        super().__init__(job)
        self._job, self.headless, self._process_id = job, request.headless, request.process_id
        self._numbers = count(1)
        self._curves: dict[str, list[tuple[float, float]]] = {}
        self._plotted = time.monotonic()

    def say(self, text: str) -> None:
        # The files that only carry a result to Fiji are gone by the time that anyone reads of them.
        if not text.startswith(f"Wrote {self._job.folder}"):
            super().say(text)

    def progress(self, fraction: float, text: str) -> None:
        try:
            self._job.check_wanted(_STOPPED_AFTER_S)
        except KeyboardInterrupt:
            # Esc and quitting both silence the macro, but only Esc is meant to stop a job on a server.
            if psutil.pid_exists(self._process_id):
                raise
            raise CallerGone from None
        super().progress(fraction, text)

    def plot(self, minutes: float, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            if np.isfinite(value):
                self._curves.setdefault(name, []).append((minutes, value))
        if time.monotonic() - self._plotted > _PLOT_EVERY_S:
            self.show_curves()

    def show_curves(self) -> None:
        self._plotted, words = time.monotonic(), []
        for name, points in self._curves.items():
            # Counted from the end, so that the latest point is among them.
            shown = points[:: -(1 + len(points) // _MOST_PLOT_POINTS)]
            words += [
                name,
                *(",".join(f"{value:.5g}" for value in axis) for axis in zip(*shown, strict=True)),
            ]
        if words and not self.headless:
            self._job.tell("plot", *words)

    def has_image(self) -> bool:
        return bool(self._job.ask("send", "current", ""))

    def current_image(self) -> OpenImage:
        if not (images := self._images("current")):
            raise InputError("No image is open. Open one, and run the command again.")
        return images[0]

    def images_with_overlay(self) -> list[OpenImage]:
        return self._images("overlaid")

    def images_titled(self, title: str) -> list[OpenImage]:
        return self._images("titled", title)

    def roi_manager(self) -> TiffRois:
        """Its ROIs, as an overlay."""
        answer = self._job.ask("send", "manager", "")
        return read_rois_in(self._job.folder / answer[0][0]) if answer else TiffRois([], [], {})

    def new_file(self, suffix: str) -> Path:
        return self._job.folder / f"result-{next(self._numbers)}{suffix}"

    def show_overlay(self, rois: Sequence[Roi], copy_title: str = "") -> None:
        """In place of the current image's overlay, or on a copy of that image."""
        self._job.tell("overlay", self._carrier(rois), copy_title)

    def show_in_manager(self, rois: Sequence[Roi]) -> None:
        """In place of what it holds."""
        self._job.tell("manager", self._carrier(rois))

    def show_image(self, path: Path, title: str) -> None:
        # The macro opens only plain names, which Java can spell in any locale.
        if path.parent != self._job.folder:
            path = shutil.copyfile(path, self.new_file(path.suffix))
        self._job.tell("image", path.name, title)

    def show_table(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """In place of what the Results table holds."""
        words = []
        for name in dict.fromkeys(name for row in rows for name in row):
            cells = [row.get(name) for row in rows]
            kind = "text" if any(isinstance(cell, str) for cell in cells) else "number"
            words += [name, kind, "\n".join(str(cell).replace("\n", " ") or " " for cell in cells)]
        self._job.tell("table", *words)

    def _carrier(self, rois: Sequence[Roi]) -> str:
        path = self.new_file(".tif")
        write_tiff(path, Image(np.zeros((1, 1, 1, 1, 1), np.uint8)), rois)
        return path.name

    def _images(self, which: str, title: str = "") -> list[OpenImage]:
        folder, images = self._job.folder / f"the {which} images", []
        folder.mkdir(exist_ok=True)
        for name, own_title in self._job.ask("send", which, title):
            stem = stem_of(own_title)
            plain = _UNFIT_FOR_FILES.sub("_", stem).encode()[:120].decode(errors="ignore")
            paths = (folder / f"{plain}{f'-{n}' if n else ''}.tif" for n in count())
            path = next(path for path in paths if not path.exists())
            images.append(OpenImage((self._job.folder / name).rename(path), stem))
        return images
