"""The launchers that the plugin is pointed at."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import Literal

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, replacing
from unet_fiji_bridge.reporting import say

_HEADER = "#!/bin/sh\n# Written by unet-fiji install-backend.\n"


def install_backend(folder: PathLike, *, precision: Literal["auto", "float32"] = "auto") -> list[Path]:
    """Write `caffe_unet` and `caffe` into `folder`, and return their paths. They use this Python."""
    if os.name != "posix":
        raise InputError(
            "The launchers need Linux or macOS. Install them on such a computer and use the plugin's remote "
            "mode, or use the Freiburg model with `unet-fiji segment --weights`."
        )
    if precision not in ("auto", "float32"):
        raise InputError(f"--precision must be auto or float32, not {precision!r}.")
    folder = Path(folder).absolute()
    paths = [folder / "caffe_unet", folder / "caffe"]
    for path in paths:
        if path.exists() and not _is_launcher(path):
            raise InputError(f"{path} exists and may be a real caffe. Choose another folder.")
    # With exec, the plugin's signals reach Python. With -P, no file in ImageJ's folder shadows a module.
    command = shlex.join(
        [sys.executable, "-P", "-m", "unet_fiji_bridge.caffe_backend", "-precision", precision]
    )
    for path in paths:
        with replacing(path) as partial:
            partial.write_bytes(os.fsencode(f'{_HEADER}exec {command} "$@"\n'))
            partial.chmod(0o755)
    say(f"Wrote {paths[0]} and {paths[1]}. To use them, run this macro once in Fiji:")
    for path in paths:
        quoted = json.dumps(str(path), ensure_ascii=False)  # A macro escapes quotes as JSON does.
        say(f'    call("ij.Prefs.set", "unet.{path.name}Binary", {quoted});')
    if folder in map(Path, os.get_exec_path()):
        say(f"{folder} is on the PATH, so these launchers may hide a real caffe from other programs.")
    return paths


def _is_launcher(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER.encode()
