"""Writing files so that a failure leaves nothing half done and no input is lost."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from unet_fiji_bridge.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a hidden name beside `path`, which becomes `path` only if the block succeeds."""
    path = Path(path)
    partial = path.with_name(f".partial-{secrets.token_hex(6)}{path.suffix}")
    try:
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
    folder = next(parent for parent in Path(path).absolute().parents if parent.exists())
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise _unwritable(path, error) from error


def refuse_overwriting(outputs: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Stop if an output is one of the inputs, under whatever name."""
    taken = {_identity(path) for path in inputs if Path(path).exists()}
    for path in outputs:
        if Path(path).exists() and _identity(path) in taken:
            raise InputError(f"{path} is an input and would be overwritten. Choose another output.")


def _unwritable(path: PathLike, error: OSError) -> InputError:
    return InputError(f"Cannot write {path}: {error.strerror or error}.")


def _identity(path: PathLike) -> tuple[int, int]:
    status = Path(path).stat()
    return status.st_dev, status.st_ino
