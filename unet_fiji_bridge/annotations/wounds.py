"""Wound assays: whether the outlines are the wound or the cells. It is told, never guessed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.values.labels import Example

Drawn = Literal["wound", "cells"]

_MEANINGS: dict[str, Drawn] = {"wound": "wound", "wounds": "wound", "cell": "cells", "cells": "cells"}


def drawn_in(class_names: Sequence[str]) -> Drawn | None:
    """What the objects are, if there is one class and its name says so."""
    return _MEANINGS.get(class_names[0].casefold()) if len(class_names) == 1 else None


def as_drawn(examples: list[Example], drawn: Drawn | None) -> list[Example]:
    """The examples with their one class named `drawn`."""
    if drawn is None:
        return examples
    for example in examples:
        names = example.labels.class_names
        if len(names) > 1:
            raise InputError(
                f"--drawn {drawn} describes one class, but {example.image.name} and any other images have "
                f"{listing(names)}. Outline only the wound or only the cells, in all images alike."
            )
        if drawn_in(names) not in (None, drawn):
            raise InputError(
                f"The ROIs of {example.image.name} count as {names[0]}, but --drawn says {drawn}. "
                "Leave out --drawn, or rename the ROIs."
            )
    return [replace(each, labels=replace(each.labels, class_names=(drawn,))) for each in examples]
