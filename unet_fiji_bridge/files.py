"""Writing files so that a failure leaves nothing half done and no input is lost."""

import itertools
import os
import secrets
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unet_fiji_bridge.errors import InputError

PathLike = str | os.PathLike[str]
PARTIAL = ".partial-"
"""Starts the name of what is still being written."""


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a hidden name beside `path`, which becomes `path` only if the block succeeds."""
    path = Path(path)
    if path.name.startswith(PARTIAL):  # An outer block has given this name, and knows the real one.
        yield path
        return
    partial = path.with_name(f"{PARTIAL}{secrets.token_hex(6)}{path.suffix}")
    try:
        refuse_protected(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from error


def check_writable(path: PathLike) -> None:
    """Find out before a long job, and without leaving a trace, whether its output can be written."""
    try:
        refuse_protected(Path(path))
        folder = next(parent for parent in Path(path).absolute().parents if parent.exists())
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(path, error) from error


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keep other runs from `path` during a long job. The system frees the lock of a run that is killed."""
    from filelock import FileLock, Timeout  # slow to load

    lock = FileLock(lock_path := path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is making {path}. Wait for it, or choose another output.") from None
    except OSError as error:
        raise _unwritable(path, error) from error
    try:
        yield
    finally:
        with suppress(OSError):  # Windows removes no open file, and there the release does it.
            lock_path.unlink()
        lock.release()


def earlier_paths(paths: Collection[Path], stem: str) -> list[Path]:
    """Where to keep files that belong together: model.earlier-1.h5 for model.h5, or the next free number."""

    def numbered(number: int) -> list[Path]:
        return [path.with_name(f"{stem}.earlier-{number}{path.name.removeprefix(stem)}") for path in paths]

    return next(each for each in map(numbered, itertools.count(1)) if not any(map(Path.exists, each)))


def refuse_overwriting(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Stop if an output is one of the inputs, under whatever name."""
    taken = set(filter(None, map(_identity, inputs)))
    for path in outputs:
        if _identity(path) in taken:
            raise InputError(f"{path} is an input and would be overwritten. Choose another output.")


def refuse_protected(path: Path) -> None:
    """Renaming would replace even a file that the user has made read-only."""
    if path.is_file() and not path.stat().st_mode & stat.S_IWUSR:
        raise InputError(f"{path} is read-only. Choose another output.")


def _unwritable(path: PathLike, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror or error}. Check the folder and its disk.")


def _identity(path: PathLike) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:  # If it is more than absent, writing it will say so.
        return None
    return status.st_dev, status.st_ino
