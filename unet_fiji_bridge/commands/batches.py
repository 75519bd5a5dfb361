"""Working through many images: naming their outputs, and going on past a bad one."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from numbers import Number
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from unet_fiji_bridge.annotations.folders import is_folder
from unet_fiji_bridge.annotations.sources import ImageSource, find_images
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.image import Image

Images = ImageSource | Sequence[ImageSource]
_Item = TypeVar("_Item")
_Answer = TypeVar("_Answer")


class BatchError(InputError):
    """Its cause is not the image, so every other image would fail too."""


class Input(NamedTuple):
    source: ImageSource
    stem: str
    """For its outputs. No other input has the same."""

    @property
    def path(self) -> Path | None:
        source = self.source
        return source.path if isinstance(source, Image) else source if isinstance(source, Path) else None


def is_one_image(images: Images) -> bool:
    if isinstance(images, str | os.PathLike):
        return not is_folder(Path(images))
    return not isinstance(images, list | tuple)


def inputs_of(images: Images) -> list[Input]:
    sources: list[ImageSource] = []
    listed: Sequence[Any] = images if isinstance(images, list | tuple) else [images]
    if isinstance(images, list | tuple) and any(map(_is_part_of_an_image, listed)):
        raise InputError(
            "A list stands for several images, and this one holds lists or numbers. "
            "If it is one image, give it as numpy.array(pixels)."
        )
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


def each_answer(
    inputs: Sequence[Input], answer: Callable[[Input], _Answer], at_the_end: Callable[[], None] = lambda: None
) -> Iterator[_Answer]:
    """A bad image does not stop the others. The error comes last, after `at_the_end`."""
    failures = []
    for each in inputs:
        try:
            found = answer(each)
        except Exception as error:
            if isinstance(error, BatchError) or (len(inputs) == 1 and not isinstance(error, MemoryError)):
                raise
            failures.append(_explained(error, each))
            if len(inputs) == 1:
                raise InputError(failures[0]) from error
            say(f"Skipped: {failures[-1]}")
        else:
            yield found
    at_the_end()
    if failures:
        raise InputError(f"{len(failures)} of {len(inputs)} images were skipped. The first: {failures[0]}")


def do_each(action: Callable[[_Item], None], items: Iterable[_Item]) -> None:
    """One that is refused does not stop the others. The first refusal is raised at the end."""
    refusals = []
    for item in items:
        try:
            action(item)
        except InputError as error:
            refusals.append(error)
    for refusal in refusals[1:]:
        say(f"Skipped: {refusal}")
    if refusals:
        raise refusals[0]


def _explained(error: Exception, each: Input) -> str:
    """As text: the exception would hold on to the memory of the image that failed."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"{each.path or each.stem} needs more memory than is free. Close other programs, or crop it."
    cause = f"{type(error).__name__}: {error}"
    return f"{each.path or each.stem} failed unexpectedly ({cause}). Run it alone to see where."


def _is_part_of_an_image(given: Any) -> bool:
    return isinstance(given, list | tuple | Number) or getattr(given, "ndim", 2) < 2


def _stems(source: ImageSource, number: int, count: int) -> list[str]:
    """From the plainest to one that is surely unique."""
    if isinstance(source, Path):
        stem, folder = source.stem, source.absolute().parent.name
        return [stem, f"{stem}_{source.suffix[1:]}", f"{folder}_{stem}", f"{stem}_{number}_of_{count}"]
    stem = Path(source.name).stem if isinstance(source, Image) else "image"
    return [stem, f"{stem}_{number}_of_{count}"]
