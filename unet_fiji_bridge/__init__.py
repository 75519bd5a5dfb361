"""Train and run segmentation networks from Fiji.

The public names load on first use, so that reading annotations never waits for torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_MODULE_OF = {
    "blobs": "commands.blobs",
    "demo": "commands.demo",
    "detect": "remote.functions",
    "evaluate": "remote.functions",
    "segment": "remote.functions",
    "train": "remote.functions",
    "wound": "remote.functions",
    "export": "commands.export",
    "install_backend": "caffe_backend.installation",
    "doctor": "fiji.doctor",
    "install_fiji": "fiji.installation",
    "load_model": "model_file",
    "save_model": "model_file",
    "Reporter": "reporting",
    "reporting_to": "reporting",
    "embed": "commands.masks",
    "extract": "commands.masks",
    "inspect": "commands.inspect",
    "rasterize": "commands.rasterize",
    "InputError": "errors",
}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
