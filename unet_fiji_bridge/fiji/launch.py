"""What a macro runs to find the jobs folder, or when its job has gone quiet.

The macro's `exec` sees neither the exit status nor standard error, so the answer is one printed line.
"""

import sys
from pathlib import Path

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.fiji.jobs import LOG_NAME, Job
from unet_fiji_bridge.job_folders import encode, jobs_folder, last_line, locking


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
    if waiting and not job.start_worker("unet_fiji_bridge.fiji.worker", log):
        raise InputError(f"The Python worker cannot start: {last_line(log)}\nRun `unet-fiji doctor`.")


def _fijis_process_id() -> int:
    """On Windows, a virtual environment puts a launcher with our own arguments between Fiji and us."""
    import psutil

    own = psutil.Process()
    arguments = own.cmdline()[1:]
    return int(next(parent.pid for parent in own.parents() if parent.cmdline()[1:] != arguments))


def main(argument: str) -> None:
    try:
        if argument == "--folder":
            answer = encode("ok", jobs_folder(), _fijis_process_id())
        else:
            attend(Job(Path(argument)))
            answer = encode("ok")
    except InputError as error:
        answer = encode("failed", error)
    print("unet-fiji:", answer)


if __name__ == "__main__":
    main(sys.argv[1])
