"""`unet-fiji serve`: the server's end of a connection. It starts or finds a job, and reports on it."""

import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from unet_fiji_bridge import __version__
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.job_folders import decode, jobs_folder, last_line
from unet_fiji_bridge.remote.job import RemoteJob, remove_forgotten_jobs
from unet_fiji_bridge.remote.wire import (
    ANSWER,
    ENDINGS,
    GREETING,
    JOB_SUFFIX,
    RESULTS,
    BrokenWireError,
    Ticket,
    Wire,
    inside,
)

_POLL_S = 0.1


def serve() -> None:
    print(GREETING.decode() + __version__, flush=True)
    try:
        with suppress(BrokenWireError):
            _attend(Wire(sys.stdin.buffer, sys.stdout.buffer))
    except OSError as error:
        raise InputError(f"The server cannot keep the job in {jobs_folder()}: {error.strerror}.") from error


def _attend(wire: Wire) -> None:
    _, key = wire.receive("find")
    job = RemoteJob(inside(jobs_folder(), key + JOB_SUFFIX))
    remove_forgotten_jobs(asked_for=job)
    wire.send("found", job.ticket)
    verb, *words = wire.receive("start", "follow", "stop")
    if verb == "start":
        _receive(wire, job, Ticket(*words))
    if (ticket := job.ticket) is None:
        raise InputError("Another command has fetched this job's results.")
    try:
        if verb == "stop":
            job.stop.touch()
        if job.is_waiting:
            job.start_worker("unet_fiji_bridge.remote.runner", job.log)
        for event in _events(job):
            wire.send("event", *event)
        _hand_over(wire, job)
    finally:
        if not ticket.outlives_connection:
            _discard(job)


def _receive(wire: Wire, job: RemoteJob, ticket: Ticket) -> None:
    """Under another name until it is whole, so that a broken upload is never in the way of the next."""
    arriving = RemoteJob(jobs_folder() / f"{secrets.token_hex(8)}{JOB_SUFFIX}")
    try:
        arriving.create(ticket)
        wire.receive_files(partial(inside, arriving.folder))
        if job.ticket:
            raise InputError("Another command has just started this job.")
        job.remove()
        arriving.folder.rename(job.folder)
    finally:
        arriving.remove()


def _events(job: RemoteJob) -> Iterator[list[str]]:
    """From the first to an ending. A quiet job gives `wait`, so that a broken connection shows."""
    with job.events.open(encoding="ascii") as events:
        line = ""
        while True:
            was_running = job.is_running
            while (line := line + events.readline()).endswith("\n"):
                yield (event := decode(line))
                if event[0] in ENDINGS:
                    return
                line = ""
            if not was_running:
                yield ["died", last_line(job.log) if job.log.exists() else ""]
                return
            yield ["wait"]
            time.sleep(_POLL_S)


def _hand_over(wire: Wire, job: RemoteJob) -> None:
    paths = [*job.folder.glob(ANSWER), *sorted((job.folder / RESULTS).rglob("*"))]
    files = {path.relative_to(job.folder).as_posix(): path for path in paths if path.is_file()}
    wire.send("offer", *files)
    _, *names = wire.receive("fetch")
    wire.send_files({name: files[name] for name in names})
    wire.receive("close")
    _discard(job)
    wire.send("closed")


def _discard(job: RemoteJob) -> None:
    with suppress(FileNotFoundError):
        job.stop.touch()
    while job.is_running:
        time.sleep(_POLL_S)
    job.remove()
