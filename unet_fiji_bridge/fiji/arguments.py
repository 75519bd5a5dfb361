"""A macro's options as the arguments of a Python function, by way of the command line's own parser."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple, get_args

from cyclopts import CycloptsError

from unet_fiji_bridge.cli import app
from unet_fiji_bridge.errors import InputError

_PLACEHOLDER = "-unset-"


class Option(NamedTuple):
    help: str
    is_flag: bool = False
    choices: tuple[str, ...] = ()
    required: bool = False


@cache
def options_of(command: str) -> dict[str, Option]:
    """The named options of `unet-fiji COMMAND`, with keys as macros spell them."""
    return {
        argument.name.removeprefix("--").replace("-", "_"): Option(
            argument.parameter.help or "",
            bool in (argument.hint, *get_args(argument.hint)),
            tuple(argument.get_choices() or ()),
            argument.required,
        )
        for argument in app[command].assemble_argument_collection(parse_docstring=True)
        if argument.names and argument.name.startswith("--")
    }


def keywords(command: str, given: Mapping[str, Sequence[str]], positionals: int) -> dict[str, Any]:
    """Those of `given` that the command line has, converted. `output` may be left out."""
    known = options_of(command)
    words = [f"--{key.replace('_', '-')}={value}" for key in given if key in known for value in given[key]]
    for key in known.keys() - given.keys():
        if key == "output":
            words.append(f"--output={_PLACEHOLDER}")
        elif known[key].required:
            raise InputError(
                f"No {key} was given. Choose one in the dialog, or write {key}=[...] in the macro."
            )
    try:
        _, bound, _ = app.parse_args(
            [command, *words, "--", *[_PLACEHOLDER] * positionals], exit_on_error=False, print_error=False
        )
    except CycloptsError as error:
        raise InputError(str(error)) from error
    return {name: value for name, value in bound.kwargs.items() if name.removesuffix("_") in given}
