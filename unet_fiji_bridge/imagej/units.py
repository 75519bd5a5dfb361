"""Lengths and times, however a file spells their units."""

import re
import unicodedata

_PREFIXES = {
    ("p", "pico", "piko"): 1e-12,
    ("n", "nano"): 1e-9,
    ("u", "μ", "micro", "mikro"): 1e-6,
    ("m", "milli"): 1e-3,
    ("c", "centi", "zenti"): 1e-2,
    ("",): 1.0,
}
_MICROMETRES = {
    prefix + metre: float(f"{factor * 1e6:g}")
    for prefixes, factor in _PREFIXES.items()
    for prefix in prefixes
    for metre in ("m", "meter", "metre")
} | {"micron": 1.0, "mikron": 1.0, "μ": 1.0, "u": 1.0, "a": 1e-4, "angstrom": 1e-4}
_MICROMETRES |= dict.fromkeys(("in", "inch", "inche", '"'), 25400.0)
_SECONDS = {
    spelling: factor
    for spellings, factor in {
        ("us", "μs", "usec", "μsec", "microsecond"): 1e-6,
        ("ms", "msec", "millisecond"): 1e-3,
        ("s", "sec", "second"): 1.0,
        ("m", "min", "minute"): 60.0,
        ("h", "hr", "hour"): 3600.0,
        ("d", "day"): 86400.0,
    }.items()
    for spelling in spellings
}
_NO_LENGTH = {"", "pixel", "px", "pix", "voxel", "unit", "au", "none", "referenceframe"}


def micrometres_per(unit: str) -> float | None:
    """None if `unit` is not a length that we know."""
    return _MICROMETRES.get(_plain(unit).removesuffix("s"))


def seconds_per(unit: str) -> float | None:
    return _SECONDS.get(_plain(unit)) or _SECONDS.get(_plain(unit).removesuffix("s"))


def means_uncalibrated(unit: str) -> bool:
    return _plain(unit).removesuffix("s") in _NO_LENGTH


def _plain(unit: str) -> str:
    """Without ImageJ's \\u00B5 escapes, case, accents, dots or spaces. Both micro signs become one."""
    unit = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), unit)
    return re.sub(r"[\s.\u0300-\u036f]", "", unicodedata.normalize("NFKD", unit)).lower()
