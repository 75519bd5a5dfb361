"""Putting the menu commands into Fiji, and taking them out again."""

import re
import sys
from contextlib import suppress
from html import escape
from importlib.resources import files
from pathlib import Path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.locations import choose_fiji
from unet_fiji_bridge.fiji.menu import COMMANDS, macro_options
from unet_fiji_bridge.fiji.worker import stop_workers
from unet_fiji_bridge.files import PathLike, replacing
from unet_fiji_bridge.job_folders import decode, encode
from unet_fiji_bridge.reporting import say

MENU = Path("plugins", "U-Net Bridge")
_MACROS = files("unet_fiji_bridge") / "macros"
_HEADER = "// Written by `unet-fiji install-fiji`, which replaces this file when it is run again.\n"


def install_fiji(fiji: PathLike | None = None, *, uninstall: bool = False) -> Path:
    """Write the menu commands for this Python into Fiji or ImageJ, and return their folder.

    Without `fiji`, the usual places are searched.
    """
    menu = choose_fiji(fiji) / MENU
    wanted = {} if uninstall else menu_files()
    # A worker would go on running the version that it has loaded.
    stop_workers()
    for name, text in wanted.items():
        with replacing(menu / name) as partial:
            partial.write_text(text, "ascii")
    # Macros that the user keeps in our folder stay.
    for path in _our_files(menu):
        if path.relative_to(menu) not in wanted:
            try:
                path.unlink()
            except OSError as error:
                raise InputError(f"Cannot remove {path}: {error.strerror}.") from error
    if uninstall:
        for folder in (menu / "examples", menu):
            with suppress(OSError):
                folder.rmdir()
        say(f"Removed the commands from {menu.parent}.")
    else:
        say(f"Wrote {menu}. Restart Fiji, and the commands are under Plugins > {MENU.name}.")
    return menu


def menu_files() -> dict[Path, str]:
    """What the menu folder should hold."""
    # The macro language has no includes, so each command gets its own copy.
    shared = "\n".join(each.read_text("ascii") for each in sorted((_MACROS / "shared").iterdir(), key=str))
    texts = {
        Path("examples", each.name): each.read_text("ascii") for each in (_MACROS / "examples").iterdir()
    }
    for name, command in COMMANDS.items():
        file_name = f"{command.title.replace(' ', '_')}.ijm"
        settings = f'var PYTHON = "{encode(sys.executable)}";\nvar MORE_HELP = "{encode(_help(name))}";\n'
        own = (_MACROS / "commands" / file_name).read_text("ascii")
        texts[Path(file_name)] = f"{settings}\n{shared}\n{own}"
    return {path: _HEADER + text for path, text in texts.items()}


def installed_python(menu: Path) -> Path | None:
    """The Python that the commands in this folder start."""
    settings = (re.search(r'var PYTHON = "(.+)";', path.read_text("latin-1")) for path in _our_files(menu))
    return next((Path(decode(found[1])[0]) for found in settings if found), None)


def _our_files(menu: Path) -> list[Path]:
    return [path for path in menu.rglob("*.ijm") if path.read_text("latin-1").startswith(_HEADER)]


def _help(command: str) -> str:
    rows = (
        f"<b>{key}</b>{f' ({choices})' if (choices := ', '.join(each.choices)) else ''}: {escape(each.help)}"
        for key, each in macro_options(command).items()
    )
    return (
        "<p>A macro can give any of these, and so can <i>More options</i>, as in "
        f"<tt>pixel_size=0.65 channel=2</tt>.<p><font size=-1>{'<br>'.join(rows)}</font>"
    )
