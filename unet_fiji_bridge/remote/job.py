"""A job's folder on the server. Its events are the lines of one file, so a new connection gets them all."""

import json
import shutil
import time
from contextlib import suppress
from pathlib import Path

from unet_fiji_bridge.job_folders import JobFolder, encode, jobs_folder, locking
from unet_fiji_bridge.remote.wire import JOB_SUFFIX, Ticket

KEPT_FOR_DAYS = 30


class RemoteJob(JobFolder):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.events, self.log, self.stop = folder / "events", folder / "log", folder / "stop"
        self._ticket = folder / "ticket"

    @property
    def ticket(self) -> Ticket | None:
        """None if there is no such job."""
        return Ticket(*json.loads(self._ticket.read_text())) if self._ticket.exists() else None

    @property
    def is_running(self) -> bool:
        # Trying the lock would make the folder again.
        if not self.folder.exists():
            return False
        with locking(self.lock) as free:
            return not free

    def create(self, ticket: Ticket) -> None:
        self.folder.mkdir(0o700)
        self._ticket.write_text(json.dumps(ticket))
        self.events.touch()

    def tell(self, verb: str, *words: object) -> None:
        with self.events.open("a", encoding="ascii") as events:
            events.write(encode(verb, *words) + "\n")

    def remove(self) -> None:
        self._ticket.unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


def remove_forgotten_jobs(asked_for: RemoteJob) -> None:
    for job in map(RemoteJob, jobs_folder().glob(f"*{JOB_SUFFIX}")):
        # Another connection may be removing it too.
        with suppress(FileNotFoundError):
            newest = max(path.stat().st_mtime for path in (job.folder, *job.folder.glob("events")))
            is_old = time.time() - newest > KEPT_FOR_DAYS * 86400
            if is_old and job.folder != asked_for.folder and not job.is_running:
                job.remove()
