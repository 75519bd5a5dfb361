"""The folder through which macros and workers talk. `macros/shared/job.ijm` is the other side.

A job is a folder. The macro writes `request`, rewrites `beat` while it waits, and ends with `closed`.
The worker that holds `lock` writes `1.event`, `2.event` and so on, and some of them get a `1.answer`.
"""

import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from unet_fiji_bridge.files import replacing
from unet_fiji_bridge.job_folders import JobFolder, decode, encode, locking

LOG_NAME = "worker.log"
ABANDONED_AFTER_S = 300


class Request(NamedTuple):
    command: str
    options: str
    """As the macro language has them: `model=[my model.h5] labels`."""
    folder: Path
    """Fiji's working directory."""
    headless: bool
    process_id: int
    """Fiji's."""


class Job(JobFolder):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._events = 0
        self._beat_ns, self._beat_seen = 0, time.monotonic()

    @property
    def has_unread_events(self) -> bool:
        # Not the hidden, half-written one that a worker leaves when it dies.
        return any(self.folder.glob("[0-9]*.event"))

    def take(self) -> Request:
        """For the holder of the lock."""
        command, options, folder, headless, process_id = decode(self.request.read_text("ascii"))
        self.request.unlink()
        return Request(command, options, Path(folder), headless == "1", int(process_id))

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
