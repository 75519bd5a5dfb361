"""The public functions that take `host=`: those of `commands`, with two more options."""

from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from inspect import Parameter, cleandoc, signature
from typing import Any

from unet_fiji_bridge.remote.dispatch import COMMANDS

_DOC = """

With `host`, such as "user@server", it runs there through ssh, and returns and writes the same.
`remote_program` is the path of unet-fiji on that server, if it is not on the PATH."""


@cache
def __getattr__(command: str) -> Callable[..., Any]:
    if command not in COMMANDS:
        raise AttributeError(f"module {__name__!r} has no attribute {command!r}")
    here = getattr(import_module(f"unet_fiji_bridge.commands.{command}"), command)
    own = signature(here)
    *named, options = own.parameters.values()

    @wraps(here)
    def anywhere(*given: Any, host: str | None = None, remote_program: str | None = None, **more: Any) -> Any:
        if host is None:
            return here(*given, **more)
        from unet_fiji_bridge.remote.client import call_on

        arguments = own.bind(*given, **more).arguments
        arguments |= arguments.pop(options.name, {})
        return call_on(host, remote_program, command, arguments, wants_answer=True)

    added = [Parameter(name, Parameter.KEYWORD_ONLY, default=None) for name in ("host", "remote_program")]
    anywhere.__signature__ = own.replace(parameters=[*named, *added, options])  # type: ignore[attr-defined]
    # Process pools find a function again by its module and name.
    anywhere.__module__, anywhere.__doc__ = __name__, cleandoc(here.__doc__ or "") + _DOC
    return anywhere
