"""Seeing a job on a server through: sending it or picking it up, following it, stopping it, fetching."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from unet_fiji_bridge.commands.training_files import claimed
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.remote.order import Order
from unet_fiji_bridge.remote.ssh import ConnectionLostError, connected
from unet_fiji_bridge.remote.wire import ANSWER, ENDINGS, Ticket, Wire
from unet_fiji_bridge.reporting import CallerGone, Progress, reporter, say


def call_on(
    host: str, program: str | None, command: str, arguments: Mapping[str, Any], wants_answer: bool
) -> Any:
    """Run `command` on `host`, with the files that it writes, and what it returns, as if it had run here."""
    try:
        with tempfile.TemporaryDirectory() as scratch:
            order = Order(command, arguments, wants_answer, Path(scratch))
            visit = _Visit(host, program, order)
            ending, *words = visit.run()
            if ending == "done":
                return order.answer() if wants_answer else None
    except OSError as error:
        raise InputError(f"Cannot use {error.filename or 'the disk'}: {error.strerror}.") from error
    checkpoint = order.outputs.training and order.outputs.training.checkpoint
    can_resume = bool(checkpoint and checkpoint.exists())
    if ending != "failed" and visit.picked_up and order.resumes and can_resume:
        return call_on(host, program, command, arguments, wants_answer)
    if ending == "failed":
        raise InputError(words[0])
    cause = (
        f"The job on {host} was stopped."
        if ending == "stopped"
        else f"The job on {host} ended in the middle, most likely for lack of memory or by a restart."
        + (f" Its last words: {words[0]}" if words[0] else "")
    )
    raise InputError(cause + (" To go on, train again with --resume." if can_resume else ""))


class _Visit:
    def __init__(self, host: str, program: str | None, order: Order) -> None:
        self._host, self._program, self._order = host, program, order
        self.picked_up = False
        self._is_on_server = False
        """Whether the job, or its results, would stay there without us."""
        self._events_shown = 0
        self._has_ended = False

    def run(self) -> list[str]:
        """Returns the job's last event, once its results are here."""
        with ExitStack() as self._claims:
            try:
                return self._attend()
            except ConnectionLostError as error:
                raise InputError(f"{error} {self._way_on()}") from None
            except KeyboardInterrupt as interruption:
                if self._is_on_server and not self._has_ended and not isinstance(interruption, CallerGone):
                    self._stop()
                elif self._is_on_server:
                    say(self._way_on())
                raise

    def _attend(self) -> list[str]:
        order = self._order
        with reporter().task(self._host) as progress, connected(self._host, self._program) as wire:
            found = self._find(wire)
            if found:
                self._pick_up(found)
                wire.send("follow")
            else:
                self._claim(order.resumes)
                megabytes = sum(path.stat().st_size for path in order.files.values()) / 1e6
                say(f"Sending {megabytes:.1f} MB to {self._host}.")
                wire.send("start", *order.ticket)
                wire.send_files(order.files, lambda share: progress(share, "Sending"))
            self._is_on_server = order.ticket.outlives_connection
            return self._see_through(wire, progress)

    def _find(self, wire: Wire) -> Ticket | None:
        wire.send("find", self._order.key)
        _, ticket = wire.receive("found")
        return Ticket(*ticket) if ticket else None

    def _pick_up(self, found: Ticket) -> None:
        order = self._order
        if found.signature != order.ticket.signature and not order.resumes:
            raise InputError(
                f"{self._host} has a training for this output already, with other data or options. "
                "Pick it up with --resume, and stop it then if you do not want it. Or choose another output."
            )
        # A checkpoint that this training did not start from belongs to another, and is set aside.
        self._claim(found.checkpoint == order.ticket.checkpoint != "")
        self.picked_up = True
        say(f"Picking up the job on {self._host}, as it was started.")

    def _claim(self, resume: bool) -> None:
        if files := self._order.outputs.training:
            self._claims.enter_context(claimed(files, resume))

    def _stop(self) -> None:
        """Through a new connection, since the interruption may have come in the middle of a message."""
        say(f"Stopping the job on {self._host}, and fetching what it has made.")
        try:
            with connected(self._host, self._program) as wire:
                if self._find(wire):
                    wire.send("stop")
                    self._see_through(wire, lambda fraction, detail="": None)
        except InputError as error:
            say(f"{error} The job may still be running. The same command picks it up.")

    def _see_through(self, wire: Wire, progress: Progress) -> list[str]:
        ending = self._follow(wire, progress)
        self._has_ended = True
        order, (_, *offered) = self._order, wire.receive("offer")
        wire.send("fetch", *(name for name in offered if name == ANSWER or order.outputs.target(name)))
        try:
            with order.outputs.receiving():
                wire.receive_files(
                    lambda name: order.answer_file if name == ANSWER else order.outputs.place(name),
                    lambda share: progress(share, "Fetching"),
                )
        except InputError as error:
            raise InputError(f"{error} {self._way_on()}") from error
        wire.send("close")
        wire.receive("closed")
        return ending

    def _follow(self, wire: Wire, progress: Progress) -> list[str]:
        number, fraction, detail = 0, 0.0, "Starting"
        while True:
            _, verb, *words = wire.receive("event")
            if verb in ENDINGS:
                return [verb, *words]
            if verb == "progress":
                fraction, detail = float(words[0]), words[1]
            elif verb != "wait" and (number := number + 1) > self._events_shown:
                self._events_shown = number
                self._show(verb, words)
            progress(fraction, detail)

    def _show(self, verb: str, words: list[str]) -> None:
        training = self._order.outputs.training
        if verb == "plot":
            reporter().plot(float(words[0]), dict(zip(words[1::2], map(float, words[2::2]), strict=True)))
        # That the model is saved is said when it is true here.
        elif not (training and words[0].startswith("Saved ") and training.curves.name in words[0]):
            say(words[0])

    def _way_on(self) -> str:
        if not self._is_on_server:
            return "Run the command again."
        state = (
            f"The results wait on {self._host}" if self._has_ended else f"{self._host} goes on with the job"
        )
        return f"{state}, and the same command picks up from there" + (
            ", as does --resume." if self._order.outputs.training else "."
        )
