"""The `unet-fiji` program. Each command parses its arguments and calls the function of the same name."""

import sys
from collections.abc import Sequence

from cyclopts import App, Parameter

from unet_fiji_bridge import __version__
from unet_fiji_bridge.cli import annotations
from unet_fiji_bridge.errors import InputError

app = App(
    name="unet-fiji",
    help="Draw ROIs in ImageJ, train a U-Net in minutes, and get ROIs back.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for position, command in enumerate(annotations.COMMANDS):
    app.command(command, sort_key=position)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        app(arguments)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    return 0
