"""Adverse conditions, brought about for real within the test's own process."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pytest

import unet_fiji_bridge as bridge

_NOBODY = 65534
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits and signals")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@contextmanager
def _limited(name, value):
    import resource

    before = resource.getrlimit(kind := getattr(resource, name))
    resource.setrlimit(kind, (value, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


@contextmanager
def disk_full_after(size_bytes):
    """The limit also applies to what pytest captures, and would cut compiled modules short."""
    with (
        bridge.reporting_to(bridge.Reporter()),
        mock.patch.object(sys, "dont_write_bytecode", True),
        _limited("RLIMIT_FSIZE", size_bytes),
    ):
        yield


def memory_left(size_bytes):
    """Files that are mapped for reading do not count."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return _limited("RLIMIT_DATA", 1024 * int(status["VmData"].split()[0]) + size_bytes)


@contextmanager
def without_privileges():
    """Root may write anywhere."""
    user = os.geteuid()
    os.seteuid(user or _NOBODY)
    try:
        yield
    finally:
        os.seteuid(user)


class AtStep(bridge.Reporter):
    """Calls `action` once a training has come so far."""

    def __init__(self, fraction, action):
        self.fraction, self.action = fraction, action

    @contextmanager
    def task(self, title):
        def progress(fraction, detail=""):
            if title == "Training" and fraction >= self.fraction:
                self.action()

        yield progress


def ctrl_c():
    raise KeyboardInterrupt
