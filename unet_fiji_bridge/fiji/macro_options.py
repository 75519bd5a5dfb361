"""The options string of a macro call, read strictly. ImageJ's own reader passes over mistakes."""

import os
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from itertools import accumulate
from pathlib import Path

from unet_fiji_bridge.errors import InputError

_MORE = "more"
"""The dialogs' free field, which holds further options."""
_ON_SERVER = "remote_program"
_KEY = re.compile(r"\s*(--)?([^\s=]*)(=?)")


def parse_options(text: str, is_flag: Mapping[str, bool]) -> dict[str, list[str]]:
    """The values of each key that has any. A flag that is on has the one value "true".

    `is_flag` has every key that is allowed. `--min-size 9` is as good as `min_size=9`, because that is how
    the error messages name options.

    >>> parse_options("model=[my model.h5] labels", {"model": False, "labels": True})
    {'model': ['my model.h5'], 'labels': ['true']}
    """
    options: dict[str, list[str]] = {}
    for key, value in _pairs(text, is_flag):
        if not is_flag[key]:
            if value.strip():
                options.setdefault(key, []).append(_as_meant(key, value))
        elif value.lower() == "true":
            options[key] = ["true"]
        elif value.lower() != "false":
            raise InputError(f"{key} is on if it is named, or can be true or false. It cannot be {value!r}.")
    return options


def _as_meant(key: str, value: str) -> str:
    """As a shell would take what is typed or pasted. Windows copies a path with quotes round it."""
    value = value.strip()
    if key == _ON_SERVER:
        return value
    value = re.sub(r'^"([^"]+)"$', r"\1", value)
    return f"{Path.home()}{value[1:]}" if value.startswith(("~/", f"~{os.sep}")) else value


def _pairs(text: str, is_flag: Mapping[str, bool]) -> Iterator[tuple[str, str]]:
    while text.strip():
        match = _KEY.match(text)
        assert match
        dashes, name, equals = match.groups()
        key, text = name.replace("-", "_"), text[match.end() :]
        if key != _MORE and key not in is_flag:
            raise _unknown(name, is_flag)
        if not equals and is_flag.get(key):
            yield key, "true"
            continue
        if not equals and not (dashes and text.strip()):
            raise InputError(f"The option {key} needs a value, as in {key}=[...].")
        value, text = _value(key, text if equals else text.lstrip(), is_flag)
        yield from _pairs(value, is_flag) if key == _MORE else [(key, value)]


def _value(key: str, text: str, keys: Mapping[str, bool]) -> tuple[str, str]:
    """The value that `text` starts with, and the rest."""
    if text.startswith(("'", '"')) and (end := text.find(text[0], 1)) > 0:
        return text[1:end], text[end + 1 :]
    if not text.startswith("["):
        word = re.split(r"\s", text, maxsplit=1)[0]
        return word, text[len(word) :]
    # A path may hold brackets of its own, even unpaired ones. So a bracket closes the value only if options
    # follow it, and best where all before it are paired.
    depths = list(accumulate((character == "[") - (character == "]") for character in text))
    ends = [found.start() for found in re.finditer(r"](?=\s|$)", text)]
    ends = [end for end in ends if _could_be_options(text[end + 1 :], keys)]
    if not ends:
        raise InputError(f"The value of {key} starts with [ and has no ] at its end: {text.strip()}")
    end = next((end for end in ends if depths[end] == 0), ends[0])
    return text[1:end], text[end + 1 :]


def _could_be_options(text: str, keys: Mapping[str, bool]) -> bool:
    first = text.split()[0] if text.strip() else ""
    return "]" not in text or first in keys or bool(re.match(r"--\w|[\w-]+=", first))


def _unknown(name: str, keys: Mapping[str, bool]) -> InputError:
    close = get_close_matches(name.lower(), keys, n=1)
    advice = f"Did you mean {close[0]}?" if close else "A value with spaces goes in [brackets]."
    return InputError(f"There is no option {name!r}. {advice} The options are {', '.join(keys)}.")
