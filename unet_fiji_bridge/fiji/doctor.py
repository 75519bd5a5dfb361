"""Whether everything that Fiji's commands and pyimagej scripts need is there, and what to do if not."""

import os
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

from unet_fiji_bridge import __version__
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.installation import MENU, installed_python, menu_files
from unet_fiji_bridge.fiji.jobs import LOG_NAME
from unet_fiji_bridge.fiji.locations import bundled_java, fiji_folder, find_fijis
from unet_fiji_bridge.fiji.worker import running_workers
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.job_folders import jobs_folder
from unet_fiji_bridge.reporting import say

_PACKAGES = ("torch", "numpy", "tifffile", "roifile", "h5py", "pyimagej", "scyjava", "jpype1")
_OLDEST_JAVA = 11


class Finding(NamedTuple):
    subject: str
    fact: str
    fix: str = ""
    """Empty if all is well."""


def doctor(fiji: PathLike | None = None) -> list[Finding]:
    """Say and return the state of versions, device, Fiji, Java and worker."""
    fijis = find_fijis() if fiji is None else [fiji_folder(fiji)]
    findings = [*_versions(), _device(), *_fijis(fijis), _java(fijis), _worker()]
    for subject, fact, fix in findings:
        say(f"{subject + ':':<10}{fact}" + (f"\n{'':<10}Fix: {fix}" if fix else ""))
    return findings


def _versions() -> Iterator[Finding]:
    yield Finding("Version", f"unet-fiji-bridge {__version__} on {platform.platform()}")
    yield Finding("Python", f"{platform.python_version()}, {sys.executable}")
    try:
        yield Finding("Packages", ", ".join(f"{name} {version(name)}" for name in _PACKAGES))
    except PackageNotFoundError as error:
        yield Finding("Packages", f"{error.name} is missing", f"pip install {error.name}")


def _device() -> Finding:
    try:
        from unet_fiji_bridge.unet.devices import choose_device
    except (ImportError, OSError) as error:
        return Finding("Device", f"torch does not load: {error}", "pip install --force-reinstall torch")
    device = choose_device()
    if not device.is_cuda and shutil.which("nvidia-smi"):
        return Finding(
            "Device",
            f"{device}, although NVIDIA's driver is installed",
            "Install a CUDA build of torch that suits the driver, from pytorch.org.",
        )
    return Finding("Device", str(device))


def _fijis(fijis: list[Path]) -> Iterator[Finding]:
    if not fijis:
        yield Finding("Fiji", "none in the usual places", "Name its folder: unet-fiji doctor FOLDER")
    for fiji in fijis:
        menu, again = fiji / MENU, f'unet-fiji install-fiji "{fiji}"'
        python = installed_python(menu)
        if python is None:
            yield Finding("Fiji", f"{fiji} does not have the commands", again)
        elif not python.exists():
            yield Finding("Fiji", f"the commands in {fiji} start {python}, which is gone", again)
        elif python != Path(sys.executable):
            yield Finding("Fiji", f"the commands in {fiji} start another Python, {python}", again)
        elif any(not _holds(menu / name, text) for name, text in menu_files().items()):
            yield Finding("Fiji", f"the commands in {fiji} are from another version, or changed", again)
        else:
            yield Finding("Fiji", f"{fiji} has the commands")


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_text("latin-1") == text


def _java(fijis: list[Path]) -> Finding:
    """The one that `start` would use."""
    home = os.environ.get("JAVA_HOME") or next(filter(None, map(bundled_java, fijis)), None)
    program = shutil.which("java", path=home and Path(home, "bin"))
    fix = f"Only pyimagej scripts need one. Install Java {_OLDEST_JAVA} or later, and point JAVA_HOME at it."
    if program is None:
        return Finding("Java", f"none in {home}" if home else "none found", fix)
    output = subprocess.run([program, "-version"], capture_output=True, text=True, errors="replace").stderr
    if not (number := re.search(r'version "((\d+)[^"]*)"', output)):
        return Finding("Java", f"{program} does not run: {output.strip()}", fix)
    return Finding("Java", f"{number[1]}, {program}", fix if int(number[2]) < _OLDEST_JAVA else "")


def _worker() -> Finding:
    try:
        log, running = jobs_folder() / LOG_NAME, running_workers()
    except InputError as error:
        return Finding("Worker", "cannot start", str(error))
    state = (
        f"running as process {', '.join(map(str, running))}" if running else "starts with the first command"
    )
    return Finding("Worker", f"{state}; its log is {log}")
