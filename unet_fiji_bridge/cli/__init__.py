"""The `unet-fiji` program. Each command parses its arguments and calls the function of the same name."""

import atexit
import gc
import io
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, Parameter

from unet_fiji_bridge import __version__
from unet_fiji_bridge.cli import annotations, blobs, evaluate, fiji, freiburg, models, remote, wound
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
_COMMANDS: tuple[Callable[..., None], ...] = (
    models.demo,
    models.train,
    models.segment,
    models.detect,
    wound.wound,
    evaluate.evaluate,
    *annotations.COMMANDS,
    blobs.blobs,
    *freiburg.COMMANDS,
    *fiji.COMMANDS,
)
for position, command in enumerate(_COMMANDS):
    app.command(command, sort_key=position)
app.command(remote.serve, show=False)


def main(arguments: Sequence[str] | None = None) -> int:
    # On its way out, Python would search all of torch's objects for garbage.
    atexit.register(gc.freeze)
    # A name that the terminal cannot show is no reason to stop.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(arguments)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"Error: cannot use {error.filename or 'a file'}: {error.strerror or error}.", file=sys.stderr)
        return 1
    except MemoryError:
        print(
            "Error: there is too little free memory. Close other programs, or crop the images.",
            file=sys.stderr,
        )
        return 1
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return 130
    return 0
