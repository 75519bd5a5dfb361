"""How a running job talks to whoever started it: a terminal, Fiji, or nobody."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol


class CallerGone(KeyboardInterrupt):
    """Whoever started the job has quit without stopping it. A job on a server goes on."""


class Progress(Protocol):
    def __call__(self, fraction: float, detail: str = "") -> None:
        """Say how far a task is. Raises KeyboardInterrupt if the user has stopped the job."""


class Reporter:
    """Reports nothing. Front ends override what they can show."""

    def say(self, text: str) -> None:
        """A fact that the user should see."""

    @contextmanager
    def task(self, title: str) -> Iterator[Progress]:
        """Work that takes a while."""
        yield lambda fraction, detail="": None

    def plot(self, minutes: float, values: Mapping[str, float]) -> None:
        """One more point on each of the named training curves."""


class Terminal(Reporter):
    """Text on standard output, and a progress bar where that is a terminal."""

    def say(self, text: str) -> None:
        print(text, flush=True)

    @contextmanager
    def task(self, title: str) -> Iterator[Progress]:
        from rich import progress

        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TextColumn("{task.fields[detail]}", markup=False),
        )
        bar = progress.Progress(*columns, transient=True, refresh_per_second=2)
        bar.disable = not (bar.console.is_terminal or bar.console.is_jupyter)
        row = bar.add_task(title, total=1, detail="")
        with bar:
            yield lambda fraction, detail="": bar.update(row, completed=fraction, detail=detail)


_TERMINAL = Terminal()
_current: ContextVar[Reporter] = ContextVar("reporter", default=_TERMINAL)


def reporter() -> Reporter:
    return _current.get()


def say(text: str) -> None:
    reporter().say(text)


def counted(count: float, noun: str) -> str:
    return f"{count:.15g} {noun}{'s' * (count != 1)}"


@contextmanager
def reporting_to(listener: Reporter) -> Iterator[None]:
    """Send the messages and progress of jobs in this block to `listener`. `Reporter()` silences them."""
    token = _current.set(listener)
    try:
        yield
    finally:
        _current.reset(token)
