"""Jobs that a process of their own works on, while Fiji or an ssh connection watches.

A job is a private folder. It waits while it holds `request`, and whoever works on it holds `lock`.
"""

import hashlib
import os
import platform
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus, unquote_plus

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import Progress, Reporter

APART: dict[str, Any] = {"start_new_session": True}
"""For `Popen`: without a terminal, and out of reach of Ctrl-C."""
if sys.platform == "win32":
    APART["creationflags"] = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP

_PROGRESS_EVERY_S = 0.2


def jobs_folder() -> Path:
    """Private to the user. Each Python has its own, as has each computer that shares a home folder."""
    owner = hashlib.sha256(os.fsencode(f"{platform.node()} {sys.prefix}")).hexdigest()[:12]
    folder = user_cache_path("unet-fiji-bridge", appauthor=False) / f"jobs-{owner}"
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder} for jobs: {error.strerror}.") from error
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


def last_line(log: Path) -> str:
    return log.read_text("utf-8", "replace").strip().rpartition("\n")[2]


class JobFolder(ABC):
    def __init__(self, folder: Path) -> None:
        self.folder, self.lock, self.request = folder, folder / "lock", folder / "request"

    @property
    def is_waiting(self) -> bool:
        return self.request.exists()

    @abstractmethod
    def tell(self, verb: str, *words: object) -> None:
        """An event, for whoever watches."""

    def start_worker(self, module: str, log: Path) -> bool:
        """Whether `module` came up and the job was taken. It outlives us, and holds none of our pipes."""
        python = [sys.executable, "-P", "-X", "utf8", "-X", "faulthandler"]
        with log.open("ab") as output:
            worker = subprocess.Popen(
                [*python, "-m", module, self.folder.name],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **APART,
            )
        while self.is_waiting and worker.poll() is None:
            time.sleep(0.01)
        return not worker.returncode


class JobReporter(Reporter):
    """Turns messages and progress into a job's events."""

    def __init__(self, job: JobFolder) -> None:
        self._tell, self._progressed = job.tell, time.monotonic()

    def say(self, text: str) -> None:
        self._tell("say", text)

    @contextmanager
    def task(self, title: str) -> Iterator[Progress]:
        yield lambda fraction, detail="": self.progress(fraction, f"{title}: {detail}" if detail else title)

    def progress(self, fraction: float, text: str) -> None:
        if time.monotonic() - self._progressed > _PROGRESS_EVERY_S:
            self._progressed = time.monotonic()
            self._tell("progress", f"{fraction:.3f}", text)
