"""Working through many images: naming their outputs, and going on past a bad one."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from unet_fiji_bridge.annotations.sources import ImageSource, find_images
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.image import Image

Images = ImageSource | Sequence[ImageSource]
_Answer = TypeVar("_Answer")


class Input(NamedTuple):
    source: ImageSource
    stem: str
    """For its outputs. No other input has the same."""


def is_one_image(images: Images) -> bool:
    if isinstance(images, str | os.PathLike):
        return not Path(images).is_dir()
    return not isinstance(images, list | tuple)


def inputs_of(images: Images) -> list[Input]:
    sources: list[ImageSource] = []
    listed: Sequence[Any] = images if isinstance(images, list | tuple) else [images]
    for given in listed:
        sources += find_images(given) if isinstance(given, str | os.PathLike) else [given]
    if not sources:
        raise InputError("No images were given.")
    choices = [_stems(source, number, len(sources)) for number, source in enumerate(sources, 1)]
    # Compared without case, as Windows and macOS compare file names.
    uses = Counter(stem for stems in choices for stem in {stem.casefold() for stem in stems})
    return [
        Input(source, next((stem for stem in stems if uses[stem.casefold()] == 1), stems[-1]))
        for source, stems in zip(sources, choices, strict=True)
    ]


def input_files(inputs: Sequence[Input]) -> list[Path]:
    return [each.source for each in inputs if isinstance(each.source, Path)]


def each_answer(inputs: Sequence[Input], answer: Callable[[Input], _Answer]) -> Iterator[_Answer]:
    """A bad image does not stop the others. The error comes at the end."""
    failures = []
    for each in inputs:
        try:
            yield answer(each)
        except InputError as error:
            if len(inputs) == 1:
                raise
            say(f"Skipped: {error}")
            failures.append(error)
    if failures:
        raise InputError(f"{len(failures)} of {len(inputs)} images were skipped. The first: {failures[0]}")


def _stems(source: ImageSource, number: int, count: int) -> list[str]:
    """From the plainest to one that is surely unique."""
    if isinstance(source, Path):
        stem, folder = source.stem, source.absolute().parent.name
        return [stem, f"{stem}_{source.suffix[1:]}", f"{folder}_{stem}", f"{stem}_{number}_of_{count}"]
    stem = Path(source.name).stem if isinstance(source, Image) else "image"
    return [stem, f"{stem}_{number}_of_{count}"]
