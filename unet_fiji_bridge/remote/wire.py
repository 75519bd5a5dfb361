"""What passes through ssh: messages as lines of JSON, and files as their bytes.

client                          server
                                GREETING and the version
find KEY                        found TICKET, or null
start TICKET and files,
  or follow, or stop            event ..., from the job's first to one of `ENDINGS`
                                offer, with the names of the results
fetch NAMES                     their files
close                           closed, once the job's folder is gone
"""

import json
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

from unet_fiji_bridge.errors import InputError

GREETING = b"unet-fiji serves version "
ENDINGS = ("done", "failed", "stopped", "died")
REQUEST, ANSWER = "request", "answer"
JOB_SUFFIX = ".remote"
INPUTS, RESULTS = "inputs", "results"
"""The folders of a job, in which each file has the path that it has on the client."""

_CHUNK_BYTES = 2**18
_LONGEST_MESSAGE_BYTES = 2**28

Moved = Callable[[float], None]
"""Is told the share of the bytes that have passed."""


class Ticket(NamedTuple):
    signature: str
    """The same for the same command on the same files."""
    outlives_connection: bool
    checkpoint: str = ""
    """Tells apart the stopped trainings that a job can start from."""


class BrokenWireError(Exception):
    """The other side has gone, or does not speak our language."""


def mirrored(path: Path) -> str:
    """The name under which a server knows a path of ours. Folders keep their names, which results use."""
    full = path.absolute()
    if ".." in full.parts:
        full = full.resolve() if full.name == ".." else full.parent.resolve() / full.name
    return full.as_posix().lstrip("/")


def inside(folder: Path, name: str) -> Path:
    """The path that the other side means, which cannot lie outside `folder`."""
    forbidden = "\0\\:" if sys.platform == "win32" else "\0"
    if {"", ".", ".."} & set(name.split("/")) or any(character in name for character in forbidden):
        raise InputError(f"The name {name!r} could lead out of its folder, so it is refused.")
    return folder / name


class Wire:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    def send(self, verb: str, *words: Any) -> None:
        self._write(json.dumps([verb, *words]).encode() + b"\n")

    def receive(self, *verbs: str) -> list[Any]:
        """The next message, which has to start with one of `verbs`."""
        try:
            message = json.loads(self._incoming.readline(_LONGEST_MESSAGE_BYTES))
        except ValueError:
            raise BrokenWireError from None
        if not (isinstance(message, list) and message and message[0] in verbs):
            raise BrokenWireError
        return message

    def send_files(self, files: Mapping[str, Path], moved: Moved = lambda share: None) -> None:
        sizes = {name: path.stat().st_size for name, path in files.items()}
        self.send("files", sizes)
        total, done = sum(sizes.values()), 0
        for name, size in sizes.items():
            with files[name].open("rb") as file:
                for length in _chunks(size):
                    if len(chunk := file.read(length)) < length:
                        raise InputError(f"{files[name]} changed while it was sent. Run the command again.")
                    self._write(chunk)
                    moved((done := done + length) / total)

    def receive_files(self, place: Callable[[str], Path], moved: Moved = lambda share: None) -> None:
        """Plain files only, so no link can lead a later one astray. `place` says where each name goes."""
        _, sizes = self.receive("files")
        total, done = sum(sizes.values()), 0
        for name, size in sizes.items():
            path = place(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                for length in _chunks(size):
                    if len(chunk := self._incoming.read(length)) < length:
                        raise BrokenWireError
                    file.write(chunk)
                    moved((done := done + length) / total)

    def _write(self, content: bytes) -> None:
        try:
            self._outgoing.write(content)
            self._outgoing.flush()
        except OSError:
            raise BrokenWireError from None


def _chunks(size: int) -> Iterable[int]:
    return (min(_CHUNK_BYTES, size - start) for start in range(0, size, _CHUNK_BYTES))
