"""What the name of a ROI says: `class#instance`, or `ignore`."""

import re
import unicodedata
from typing import NamedTuple

from unet_fiji_bridge.errors import InputError

_AUTOMATIC = re.compile(r"\d+(-\d+)*")
# ImageJ pads its own prefixes to four digits, so the embryo stages "2-cell" and "4-cell" stay two classes.
_NUMBER_PREFIX = re.compile(r"^(\d{4,}-)+")
_NUMBER_TAIL = re.compile(r"(-\d+)+$")
_INSTANCE = re.compile(r"(\d+)(-\d+)*")
_SLICE_Y_X = re.compile(r"(\d{4,})-\d{4,}-\d{4,}")


class RoiName(NamedTuple):
    class_name: str = ""
    """Empty if the name gives no class."""
    instance: int | None = None
    """None if the ROI is an object of its own."""
    ignore: bool = False


def parse_name(name: str | None) -> RoiName:
    """`cell#5` is instance 5 of class `cell`. The numbers that the ROI Manager adds mean nothing."""
    name = unicodedata.normalize("NFC", name or "").strip()
    if name == "#" or name.count("#") > 1:
        raise InputError(f"the ROI name {name!r} is not of the form class#number. Rename it, as in cell#5.")
    head, numbered, tail = (part.strip() for part in name.partition("#"))
    head = "" if _AUTOMATIC.fullmatch(head) else _NUMBER_PREFIX.sub("", head)
    bare = _NUMBER_TAIL.sub("", head).strip()
    if bare.lower() == "ignore":
        return RoiName(ignore=True)
    instance = _INSTANCE.fullmatch(tail)
    return RoiName(head if numbered else bare, int(instance[1]) if instance else None)


def plane_in_name(name: str | None) -> int:
    """The stack position, from 1, in an automatic name such as 0003-0120-0045. 0 if there is none."""
    found = _SLICE_Y_X.match(name or "")
    return int(found[1]) if found else 0


def is_automatic(name: str | None) -> bool:
    """Whether the user has left the ROI without a name of their own."""
    return not name or bool(_AUTOMATIC.fullmatch(name.strip()))
