"""Caffe's command line. The plugin probes it with no arguments before every job, so torch loads late."""

import argparse
import os
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from unet_fiji_bridge.caffe_backend.log import Log, log
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import reporting_to


def main(arguments: Sequence[str]) -> int:
    parser = _parser()
    flags = parser.parse_args(arguments)
    if flags.command is None:
        parser.print_help(sys.stderr)
        return 0
    # As an exception, the plugin's cancel leaves no half-written file behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with reporting_to(Log()):
            _run(flags)
    except InputError as error:
        log(f"Error: {error}")
        return 1
    except MemoryError:
        log("Error: out of memory. Choose smaller tiles.")
        return 1
    except KeyboardInterrupt:
        log("Stopped.")
        return 130
    return 0


def _run(flags: argparse.Namespace) -> None:
    if flags.command == "train":
        cancelled = threading.Event()
        signal.signal(signal.SIGINT, lambda *_: cancelled.set())
        # The plugin takes the first line of stdout for the process to send SIGINT to.
        print(os.getpid(), flush=True)
        from unet_fiji_bridge.caffe_backend.training import train

        train(flags, cancelled)
    else:
        from unet_fiji_bridge.caffe_backend import prediction

        (prediction.tiled_predict if flags.command == "tiled_predict" else prediction.check)(flags)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("caffe_unet", description="The backend of unet-fiji-bridge.")
    parser.add_argument("-precision", choices=["auto", "float32"], default="auto")
    commands = parser.add_subparsers(dest="command")
    check, predict, train = map(commands.add_parser, ("check_model_and_weights_h5", "tiled_predict", "train"))

    def flag(to: "argparse._ActionsContainer", name: str, **settings: object) -> None:
        to.add_argument(f"-{name}", f"--{name}", **settings)  # type: ignore[arg-type]

    for command in (check, predict, train):
        flag(command, "gpu")
        flag(command, "weights", required=command is not train)
    for command in (check, predict):
        flag(command, "model", type=Path, required=True)
    flag(check, "n_channels", type=int)

    for name in ("infileH5", "outfileH5"):
        flag(predict, name, type=Path, required=True)
    flag(predict, "iterations", type=int, help="Has no effect: every frame is predicted.")
    tiling, averaging = predict.add_mutually_exclusive_group(), predict.add_mutually_exclusive_group()
    flag(tiling, "tile_size", type=_sizes)
    flag(tiling, "n_tiles", type=_sizes)
    flag(tiling, "gpu_mem_available_MB", type=float)
    for kind in ("mirror", "rotate"):
        flag(averaging, f"average_{kind}", dest="average", action="store_const", const=kind)

    flag(train, "solver", type=Path, required=True)
    flag(train, "snapshot", type=Path, help="If it is repeated, the last one counts.")
    flag(train, "sigint_effect", choices=["stop"], default="stop")
    return parser


def _sizes(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split("x"))
