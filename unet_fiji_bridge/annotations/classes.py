"""One list of classes for a whole set of images."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.labels import DEFAULT_CLASS


class Clue(NamedTuple):
    """What an annotation says about its class."""

    name: str = ""
    weak: bool = False
    """Every mask has some value and every point some counter, so these are classes only beside others."""
    from_roi_name: bool = False


UNNAMED = Clue()
_BINARY_FOREGROUNDS = {Clue(f"Class {value}", weak=True) for value in (1, 255, 65535)}

Census = Sequence[tuple[str, Counter[Clue]]]
"""For each image, its name and the number of objects with each clue."""


def choose_classes(
    census: Census, known: Sequence[str], labels_are: str | None, doubt: Callable[[str], None]
) -> tuple[tuple[str, ...], Mapping[Clue, int]]:
    """The class names, starting with `known`, and the class of each clue, from 1."""
    clues = list(dict.fromkeys(clue for _, counts in census for clue in counts))
    nameless = set(clues) if labels_are == "instances" else {UNNAMED} | _idle_weak_clues(census, known)
    named = [clue.name for clue in clues if clue not in nameless]
    names = list(dict.fromkeys([*known, *named]))
    if labels_are is None and (suspects := _names_of_single_objects(census, known)):
        doubt(
            f"Nearly every ROI has a class of its own: {listing(suspects)}. To number objects, name them "
            "cell#1, cell#2. Or say what the names are with --labels-are instances or --labels-are classes."
        )
    _mention_near_twins(names)
    for name in dict.fromkeys(clue.name for clue in clues if clue.name not in known):
        if advice := _advice_if_no_object(name):
            # Beside other classes it shows in the results. Alone, it would be mixed up with the real objects.
            merged = labels_are == "instances" or (names == [name] and bool(nameless & set(clues)))
            (doubt if merged else say)(f"{name} is read as a class of objects. {advice}")

    home = DEFAULT_CLASS
    if images := [image for image, counts in census if nameless & counts.keys()]:
        candidates = [name for name in names if name != DEFAULT_CLASS or name in named] or [DEFAULT_CLASS]
        if len(candidates) == 1:
            home = candidates[0]
            if named:
                say(f"Objects without a class name in {listing(images)} count as {home}.")
        elif labels_are != "instances":
            doubt(
                f"Some objects in {listing(images)} have no class name, and could be any of "
                f"{listing(candidates)}. Rename them, or use --labels-are instances to train one class."
            )
    if (images or not names) and home not in names:
        names.append(home)
    index = {name: at for at, name in enumerate(names, 1)}
    return tuple(names), {clue: index[home if clue in nameless else clue.name] for clue in clues}


def _idle_weak_clues(census: Census, known: Sequence[str]) -> set[Clue]:
    """The mask values or counters that tell nothing apart."""
    per_image = [{clue for clue in counts if clue.weak} for _, counts in census]
    weak = set[Clue]().union(*per_image)
    alike = len(weak) == 1 or (weak <= _BINARY_FOREGROUNDS and all(len(found) < 2 for found in per_image))
    return {clue for clue in weak if alike and clue.name not in known}


def _names_of_single_objects(census: Census, known: Sequence[str]) -> list[str]:
    """Names such as cell1 and cell2, which were meant to tell objects apart and not classes."""
    sizes = [
        (clue.name, count)
        for _, counts in census
        for clue, count in counts.items()
        if clue.from_roi_name and clue.name not in known
    ]
    names = list(dict.fromkeys(name for name, _ in sizes))
    numbered = len({re.sub(r"\d+", "", name) for name in names}) < len(names)
    own = len(sizes) >= 0.8 * sum(count for _, count in sizes)
    # One embryo and one yolk in each image are still two classes.
    return names if own and (numbered or len(names) >= 5) else []


def _mention_near_twins(names: Sequence[str]) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        plain = unicodedata.normalize("NFKC", name).casefold().strip(" .,;:")
        if (first := spellings.setdefault(plain, name)) != name:
            say(f"{first} and {name} are two classes: dots and capitals count. Rename one if that is a slip.")


def _advice_if_no_object(name: str) -> str | None:
    """For a name that was probably not meant for objects."""
    if name.casefold().startswith("ignor"):
        return "To leave a region out, name its ROI exactly ignore."
    if name.casefold() in ("background", "bg"):
        return "Whatever is outside all ROIs is background already."
    return None
