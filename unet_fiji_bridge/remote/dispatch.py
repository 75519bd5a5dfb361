"""Calling a command here or on a server. `--help` imports this, so the commands load late."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

COMMANDS = ("train", "segment", "detect", "evaluate", "wound")
ONE_IMAGE_AT_A_TIME = ("segment", "detect")


def run(command: str, host: str | None, program: str | None, /, **arguments: Any) -> None:
    """For the files that the command writes, and not for what it returns."""
    if host is None:
        call_here(command, arguments, wants_answer=False)
    else:
        from unet_fiji_bridge.remote.client import call_on

        call_on(host, program, command, arguments, wants_answer=False)


def call_here(command: str, arguments: Mapping[str, Any], wants_answer: bool) -> Any:
    module = import_module(f"unet_fiji_bridge.commands.{command}")
    if wants_answer or command not in ONE_IMAGE_AT_A_TIME:
        return getattr(module, command)(**arguments)
    for _ in getattr(module, f"{command}_each")(**arguments):
        pass
    return None
