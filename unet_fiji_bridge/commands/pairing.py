"""Which image of a second set goes with which annotated one, as a mapping between their indices."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from unet_fiji_bridge.annotations import folders
from unet_fiji_bridge.annotations.notes import listing
from unet_fiji_bridge.commands.batches import inputs_of
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import say
from unet_fiji_bridge.values.labels import Example

_OUR_ENDINGS = re.compile(r"(\.overlay)+$")


def in_order(truths: Sequence[Example], others: Sequence[Any]) -> dict[int, int]:
    if len(truths) != len(others):
        raise InputError(
            f"Arrays have no names and are paired in order, but there are {len(truths)} annotated images and "
            f"{len(others)} to compare them with. Give one for each."
        )
    return {at: at for at in range(len(truths))}


def by_file_name(truths: Sequence[Example], files: Sequence[Path]) -> dict[int, int]:
    """As in a labels/ folder, where cells.tif may have cells_mask.png or cells.labels.tif."""
    neighbours, place = folders.Neighbours(), {file: at for at, file in enumerate(files)}
    stems, chosen = _stems(truths), dict[int, int]()
    for folder in dict.fromkeys(file.parent for file in files):
        for at, stem in enumerate(stems):
            # What has no partner, or no clear one, is reported with the rest.
            with suppress(InputError):
                if (file := neighbours.partner(Path(f"{stem}.tif"), folder)) in place:
                    chosen.setdefault(at, place[file])
    return dict(sorted(chosen.items()))


def by_image_name(truths: Sequence[Example], others: Sequence[Example]) -> dict[int, int]:
    place = {stem: at for at, stem in enumerate(_stems(others))}
    return {at: place[stem] for at, stem in enumerate(_stems(truths)) if stem in place}


def _stems(examples: Sequence[Example]) -> list[str]:
    """The names that `segment` gives the results of these images, which tell equal file names apart."""
    paths = [example.image.path for example in examples if example.image.path]
    stem_of = {each.source: each.stem for each in inputs_of(paths)}
    stems = [_OUR_ENDINGS.sub("", unicodedata.normalize("NFC", stem_of[path]).casefold()) for path in paths]
    named = defaultdict(list)
    for stem, path in zip(stems, paths, strict=True):
        named[stem].append(str(path))
    if twins := next((each for each in named.values() if len(each) > 1), None):
        raise InputError(f"{listing(twins)} have one name, so they cannot be paired. Give one of them.")
    return stems


def report_unpaired(alone: Sequence[str], spare: Sequence[str], any_paired: bool) -> None:
    if not any_paired:
        raise InputError(
            f"No image has a partner: the annotations are of {listing(alone)}, but --against has "
            f"{listing(spare) or 'no images'}. They are paired by file name."
        )
    if alone:
        say(f"Left out, with no partner in --against: {listing(alone)}.")
    if spare:
        say(f"Left out of --against, with no partner in the annotations: {listing(spare)}.")
