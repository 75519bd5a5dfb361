"""Where Fiji is, and the Java that it brings."""

import os
from pathlib import Path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike

_NAMES = ("Fiji", "Fiji.app", "ImageJ", "ImageJ.app", "ImageJ2.app", ".imagej")
_IN_HOME = (
    "",
    "Applications",
    "Desktop",
    "Downloads",
    "Documents",
    "OneDrive/Desktop",
    "opt",
    ".local/share",
)
_IN_SYSTEM = ("/Applications", "/opt", "/usr/local", "C:/", "C:/Program Files")


def find_fijis() -> list[Path]:
    """The one that FIJI_HOME names, or else those in the usual places."""
    if named := os.environ.get("FIJI_HOME"):
        return [fiji_folder(named)]
    places = [*(Path.home() / place for place in _IN_HOME), *filter(Path.is_absolute, map(Path, _IN_SYSTEM))]
    # os.path.isdir, unlike Path's, takes it calmly when macOS denies access to the Desktop.
    found = (place / name for place in places for name in _NAMES)
    return list(dict.fromkeys(path.resolve() for path in found if os.path.isdir(path / "plugins")))  # noqa: PTH112


def choose_fiji(given: PathLike | None) -> Path:
    if given is not None:
        return fiji_folder(given)
    found = find_fijis()
    if not found:
        raise InputError(
            "There is no Fiji or ImageJ in the usual places. Name its folder, the one that holds `plugins`."
        )
    if len(found) > 1:
        raise InputError(f"There are several: {', '.join(map(str, found))}. Name the folder of one.")
    return found[0]


def fiji_folder(given: PathLike) -> Path:
    folder = Path(given).expanduser().absolute()
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}. Name Fiji's folder, the one that holds `plugins`.")
    # On macOS, Fiji/Fiji.app is only the launcher.
    if folder.name in ("plugins", "Fiji.app") and not _is_fiji(folder) and _is_fiji(folder.parent):
        return folder.parent
    if not _is_fiji(folder) and any(folder.iterdir()):
        raise InputError(f"{folder} is not Fiji's or ImageJ's folder. Name the one that holds `plugins`.")
    return folder


def bundled_java(fiji: Path) -> Path | None:
    """The home folder of the Java inside Fiji."""
    programs = (path for path in fiji.glob("java/**/bin/java*") if path.stem == "java")
    return max((program.parent.parent for program in programs), default=None)


def _is_fiji(folder: Path) -> bool:
    return any((folder / part).exists() for part in ("plugins", "jars", "ij.jar"))
