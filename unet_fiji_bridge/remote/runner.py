"""The process that does one job on the server, with or without a connection."""

import _thread
import re
import shutil
import signal
import sys
import threading
import time
import traceback
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.job_folders import JobReporter, jobs_folder
from unet_fiji_bridge.remote.dispatch import ONE_IMAGE_AT_A_TIME, call_here
from unet_fiji_bridge.remote.job import RemoteJob
from unet_fiji_bridge.remote.packing import pack, unpack
from unet_fiji_bridge.remote.wire import ANSWER, INPUTS, RESULTS, inside
from unet_fiji_bridge.reporting import reporting_to

_POLL_S = 0.1


class _Reporter(JobReporter):
    def __init__(self, job: RemoteJob) -> None:
        super().__init__(job)
        # A drive letter follows if the client has Windows.
        self._our_part = re.compile(rf"{re.escape(str(job.folder))}/({INPUTS}|{RESULTS})(/(?=[A-Za-z]:/))?")

    def as_on_client(self, text: object) -> str:
        """With the paths that the user knows."""
        return self._our_part.sub("", str(text))

    def say(self, text: str) -> None:
        super().say(self.as_on_client(text))

    def plot(self, minutes: float, values: Mapping[str, float]) -> None:
        self._tell("plot", minutes, *(word for pair in values.items() for word in pair))


def work(job: RemoteJob) -> None:
    with FileLock(job.lock):
        if not job.is_waiting:
            return
        request, reporter = job.request.rename(job.folder / "taken"), _Reporter(job)
        try:
            try:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                threading.Thread(target=_interrupt_on_stop, args=[job], daemon=True).start()
                with reporting_to(reporter):
                    _do(job, request, reporter)
            finally:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                request.unlink()
                shutil.rmtree(job.folder / INPUTS, ignore_errors=True)
        except InputError as error:
            job.tell("failed", reporter.as_on_client(error))
        except KeyboardInterrupt:
            job.tell("stopped")
        except Exception:
            # The log goes with the job's folder, so the details have to travel.
            job.tell("failed", f"The job failed on the server.\n{traceback.format_exc(-4).strip()}")
        else:
            job.tell("done")


def _do(job: RemoteJob, request: Path, reporter: _Reporter) -> None:
    command, arguments, wants_answer = unpack(request, partial(inside, job.folder))
    answer = call_here(command, arguments, wants_answer)
    if wants_answer:
        answer = _without_images(answer) if command in ONE_IMAGE_AT_A_TIME else answer
        pack(answer, job.folder / ANSWER, reporter.as_on_client)


def _without_images(answer: Any) -> Any:
    """The client has them."""
    return list(map(_without_images, answer)) if isinstance(answer, list) else replace(answer, image=None)


def _interrupt_on_stop(job: RemoteJob) -> None:
    """As Ctrl-C would, so a training saves its checkpoint."""
    while not job.stop.exists():
        time.sleep(_POLL_S)
    _thread.interrupt_main()


if __name__ == "__main__":
    work(RemoteJob(jobs_folder() / sys.argv[1]))
