"""Telling the user what was understood, briefly, however many files there are."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.reporting import Reporter, reporting_to, say

_MOST_SHOWN = 8


def listing(items: Sequence[str]) -> str:
    rest = len(items) - _MOST_SHOWN
    return ", ".join(items[:_MOST_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def stop(doubt: str) -> None:
    """What training does with a doubt about the annotations' meaning."""
    raise InputError(doubt)


def mention(doubt: str) -> None:
    """What the commands that only show annotations do with one."""
    say(f"Training would stop here. {doubt}")


class _Collector(Reporter):
    def __init__(self) -> None:
        self.notes: dict[str, list[str]] = {}

    def say(self, text: str) -> None:
        image, colon, note = text.partition(": ")
        self.notes.setdefault(note if colon else text, []).extend([image] if colon else [])


@contextmanager
def notes_merged() -> Iterator[None]:
    """Say a note of the form `image: text` once for all the images that it applies to."""
    collector = _Collector()
    try:
        with reporting_to(collector):
            yield
    finally:
        for note, images in collector.notes.items():
            say(f"{listing(list(dict.fromkeys(images)))}: {note}" if images else note)
