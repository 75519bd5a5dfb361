"""The Python process beside Fiji, which keeps torch and the latest models loaded.

A worker does one job at a time. When it is busy, the next macro starts another, so two Fijis never wait
for each other, and a crash takes only its own job.
"""

import os
import sys
import time
import traceback
from contextlib import chdir
from pathlib import Path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.jobs import LOG_NAME, Job, jobs_in
from unet_fiji_bridge.job_folders import jobs_folder, locking

_IDLE_S = 600
_POLL_S = 0.02
_STOP_WAIT_S = 5


def serve(folder: Path, first: Job) -> None:
    """Work until no job has come for a while, or `stop_workers` asks."""
    idle_s = float(os.environ.get("UNET_FIJI_IDLE_SECONDS", _IDLE_S))
    presence, stop = (folder / f"{os.getpid()}{suffix}" for suffix in (".worker", ".stop"))
    with locking(presence):
        # If another worker was quicker, this one is not needed.
        needed, last_job = _do(first), time.monotonic()
        while needed and folder.exists():
            for job in jobs_in(folder):
                if _do(job):
                    last_job = time.monotonic()
                job.remove_if_over()
            needed = time.monotonic() - last_job < idle_s and not stop.exists()
            time.sleep(_POLL_S)
    presence.unlink(missing_ok=True)
    stop.unlink(missing_ok=True)


def running_workers() -> list[int]:
    """Their process ids."""
    running = []
    for presence in jobs_folder().glob("*.worker"):
        with locking(presence) as dead:
            running += [] if dead else [int(presence.stem)]
        if dead:
            presence.unlink(missing_ok=True)
            presence.with_suffix(".stop").unlink(missing_ok=True)
    return running


def stop_workers() -> None:
    """Idle workers end now, and busy ones after their job."""
    for process_id in running_workers():
        (jobs_folder() / f"{process_id}.stop").touch()
    deadline = time.monotonic() + _STOP_WAIT_S
    while running_workers() and time.monotonic() < deadline:
        time.sleep(_POLL_S)


def _do(job: Job) -> bool:
    """Whether the job was there for us to take."""
    if not job.is_waiting:
        return False
    with locking(job.lock) as ours:
        if not (ours and job.is_waiting):
            return False
        request = job.take()
        try:
            # Loaded only now, so that the macro hears at once that its job is taken.
            from unet_fiji_bridge.fiji.menu import run

            with chdir(request.folder):
                run(job, request)
        except InputError as error:
            job.tell("failed", error)
        except KeyboardInterrupt:
            job.tell("failed", "The job was stopped, because Fiji did not answer for several seconds.")
        except Exception as error:
            traceback.print_exc()
            log = job.folder.parent / LOG_NAME
            job.tell("failed", f"{type(error).__name__}: {error}\nThe details are in {log}.")
        else:
            job.tell("done")
    return True


if __name__ == "__main__":
    serve(jobs_folder(), Job(jobs_folder() / sys.argv[1]))
