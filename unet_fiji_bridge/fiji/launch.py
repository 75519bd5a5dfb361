"""What a macro runs to find the jobs folder, or when its job has gone quiet.

The macro's `exec` sees neither the exit status nor standard error, so the answer is one printed line.
"""

import subprocess
import sys
import time
from pathlib import Path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.jobs import LOG_NAME, Job, encode, jobs_folder, locking


def attend(job: Job) -> None:
    """Start a worker if none has taken the job, and notice if the one that took it has died."""
    log = jobs_folder() / LOG_NAME
    with locking(job.lock) as unattended:
        waiting = unattended and job.is_waiting
        if unattended and not waiting and not job.has_unread_events:
            raise InputError(
                "The Python worker ended in the middle of the job, most likely for lack of memory. "
                f"Run the command again, and a new worker starts. Its log is {log}."
            )
    if waiting:
        worker = _start_worker(job, log)
        while job.is_waiting and worker.poll() is None:
            time.sleep(0.01)
        if worker.returncode:
            last_line = log.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            raise InputError(f"The Python worker cannot start: {last_line}\nRun `unet-fiji doctor`.")


def _start_worker(job: Job, log: Path) -> "subprocess.Popen[bytes]":
    """Apart from Fiji's console and from our output, for whose end `exec` waits."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    python = [sys.executable, "-P", "-X", "utf8", "-X", "faulthandler"]
    with log.open("ab") as output:
        return subprocess.Popen(
            [*python, "-m", "unet_fiji_bridge.fiji.worker", job.folder.name],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=flags,
        )


def main(argument: str) -> None:
    try:
        if argument != "--folder":
            attend(Job(Path(argument)))
        answer = encode("ok", jobs_folder())
    except InputError as error:
        answer = encode("failed", error)
    print("unet-fiji:", answer)


if __name__ == "__main__":
    main(sys.argv[1])
