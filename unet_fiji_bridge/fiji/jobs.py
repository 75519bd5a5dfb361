"""The folder through which macros and workers talk. `macros/shared.ijm` is the other side.

A job is a folder. The macro writes `request`, rewrites `beat` while it waits, and ends with `closed`.
The worker that holds `lock` writes `1.event`, `2.event` and so on, and some of them get a `1.answer`.
"""

import hashlib
import os
import platform
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote_plus, unquote_plus

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import replacing

LOG_NAME = "worker.log"
ABANDONED_AFTER_S = 300


class Request(NamedTuple):
    command: str
    options: str
    """As the macro language has them: `model=[my model.h5] labels`."""
    folder: Path
    """Fiji's working directory."""
    headless: bool


def jobs_folder() -> Path:
    """Private to the user. Each Python has its own, as has each computer that shares a home folder."""
    owner = hashlib.sha256(os.fsencode(f"{platform.node()} {sys.prefix}")).hexdigest()[:12]
    folder = user_cache_path("unet-fiji-bridge", appauthor=False) / f"jobs-{owner}"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder} for Fiji's jobs: {error.strerror}.") from error
    # On Windows the folder inherits the protection of the user's profile.
    if sys.platform != "win32" and (folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o077):
        raise InputError(
            f"Other users can reach {folder}, and could run jobs in your name. Delete that folder."
        )
    return folder


def encode(*words: object) -> str:
    """One line of ASCII. An empty word becomes a space, since the macro's `split` would drop it."""
    return " ".join(quote_plus(str(word) or " ", errors="replace") for word in words)


def decode(line: str) -> list[str]:
    return [unquote_plus(word) for word in line.split()]


@contextmanager
def locking(path: Path) -> Iterator[bool]:
    """Whether the lock was free and is now ours. The system frees the locks of a process that dies."""
    lock = FileLock(path, blocking=False)
    with suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()


class Job:
    def __init__(self, folder: Path) -> None:
        self.folder, self.lock = folder, folder / "lock"
        self._events = 0
        self._beat_ns, self._beat_seen = 0, time.monotonic()

    @property
    def is_waiting(self) -> bool:
        return (self.folder / "request").exists()

    @property
    def has_unread_events(self) -> bool:
        # Not the hidden, half-written one that a worker leaves when it dies.
        return any(self.folder.glob("[0-9]*.event"))

    def take(self) -> Request:
        """For the holder of the lock."""
        path = self.folder / "request"
        command, options, folder, headless = decode(path.read_text("ascii"))
        path.unlink()
        return Request(command, options, Path(folder), headless == "1")

    def tell(self, verb: str, *words: object) -> None:
        self._events += 1
        with replacing(self.folder / f"{self._events}.event") as partial:
            partial.write_text(encode(verb, *words), "ascii")

    def ask(self, verb: str, *words: object) -> list[list[str]]:
        """The words in each line of the macro's answer."""
        self.tell(verb, *words)
        answer = self.folder / f"{self._events}.answer"
        while not answer.exists():
            # The macro cannot beat while ImageJ saves a large image.
            self.check_wanted(ABANDONED_AFTER_S)
            time.sleep(0.003)
        return [decode(line) for line in answer.read_text("ascii").splitlines() if line]

    def check_wanted(self, patience_s: float) -> None:
        """Raise KeyboardInterrupt once the macro has been silent for so long, by a clock that sleep stops."""
        beat_ns = (self.folder / "beat").stat().st_mtime_ns
        if beat_ns != self._beat_ns:
            self._beat_ns, self._beat_seen = beat_ns, time.monotonic()
        elif time.monotonic() - self._beat_seen > patience_s:
            raise KeyboardInterrupt

    def remove_if_over(self) -> None:
        # Another worker may be removing it too.
        with suppress(FileNotFoundError):
            newest = max(path.stat().st_mtime for path in (self.folder, *self.folder.glob("beat")))
            if (self.folder / "closed").exists() or time.time() - newest > ABANDONED_AFTER_S:
                with locking(self.lock) as unattended:
                    pass
                if unattended:
                    shutil.rmtree(self.folder, ignore_errors=True)


def jobs_in(folder: Path) -> list[Job]:
    return [Job(path) for path in folder.glob("*.job")]
