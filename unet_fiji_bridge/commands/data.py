"""Reading DATA for the commands that train and evaluate."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from unet_fiji_bridge.annotations.colocalization import colocalized
from unet_fiji_bridge.annotations.options import AnnotationOptions
from unet_fiji_bridge.annotations.sources import Data, Source, read_examples
from unet_fiji_bridge.annotations.wounds import as_drawn
from unet_fiji_bridge.commands.options import part_of
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.values.labels import Example


def listed(data: Data | Source) -> Data:
    """One source or a list of them. A tuple is an image with its labels, or a list of each."""
    match data:
        case tuple((list(images), list(labels))):
            if len(images) != len(labels):
                raise InputError(
                    f"There are {len(images)} images but {len(labels)} label images. Give one for each."
                )
            return list(zip(images, labels, strict=True))
        case tuple((tuple(), *_)) | Iterator():
            return list(data)
    return data if isinstance(data, list) else [data]  # type: ignore[list-item]


def read_data(
    data: Data | Source, options: Mapping[str, Any], class_names: Sequence[str] = ()
) -> list[Example]:
    return read_examples(listed(data), class_names, **part_of(options, AnnotationOptions))


def as_meant(examples: list[Example], options: Mapping[str, Any]) -> list[Example]:
    """With the classes that `--drawn` and `--colocalize` make of the annotated ones."""
    examples = as_drawn(examples, options.get("drawn"))
    return colocalized(examples, options["colocalize"]) if "colocalize" in options else examples
