"""Caffe logs to stderr, and the plugin reads it line by line."""

import sys
import time

from unet_fiji_bridge.reporting import Reporter


def log(text: str) -> None:
    """The plugin finds some lines only if a space precedes them."""
    print(time.strftime("%H:%M:%S"), text, file=sys.stderr, flush=True)


class Log(Reporter):
    def say(self, text: str) -> None:
        log(text)
