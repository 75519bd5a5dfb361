"""Networks and solvers in protobuf's text format."""

import re
from itertools import accumulate
from pathlib import Path
from typing import Literal

from google.protobuf import text_format

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.freiburg.schema import Message, new_message

# Real ones have about 10 kB, nested three deep.
MAX_CHARACTERS = 2**20
MAX_NESTING = 16

Kind = Literal["Net", "Solver"]
_TEXT_OR_COMMENT = re.compile(r"""#.*|"(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?""")


def parse_prototxt(text: str, kind: Kind, source: str) -> Message:
    """Fields that only concern caffe itself, such as `engine`, are skipped. `source` names it in errors."""
    if len(text) > MAX_CHARACTERS:
        raise _unreadable(source, kind, f"it has more than {MAX_CHARACTERS:,} characters")
    brackets = re.findall(r"[{}<>\[\]]", _TEXT_OR_COMMENT.sub("", text))
    if max(accumulate(1 if each in "{<[" else -1 for each in brackets), default=0) > MAX_NESTING:
        raise _unreadable(source, kind, f"it is nested more than {MAX_NESTING} deep")
    try:
        return text_format.Parse(text, new_message(kind), allow_unknown_field=True)
    except text_format.ParseError as error:
        # The parser quotes the whole line before the cause, and the plugin writes a layer on one line.
        cause = re.sub(r"^(\d+):(\d+) : ('.*': )?", r"line \1, column \2: ", str(error))
        raise _unreadable(source, kind, cause[:300].removesuffix(".")) from error


def read_prototxt(path: PathLike, kind: Kind) -> Message:
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    return parse_prototxt(text, kind, str(path))


def as_text(message: Message) -> str:
    return str(text_format.MessageToString(message))


def _unreadable(source: str, kind: Kind, cause: str) -> InputError:
    what = "network" if kind == "Net" else "solver"
    return InputError(f"Cannot read the {what} in {source}: {cause}. Correct the prototxt, or copy it again.")
