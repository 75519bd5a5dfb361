"""Fiji's menu commands, and the functions for pyimagej scripts.

The names load on first use, because Fiji waits for this package each time that it looks for a worker.
"""

from importlib import import_module
from typing import Any

__all__ = ["detect", "run_command", "segment", "start", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"{__name__} offers {', '.join(__all__)}, but not {name!r}")
    module = "gateway" if name in ("start", "run_command") else "scripting"
    return getattr(import_module(f"{__name__}.{module}"), name)
