"""Where the steps of a job leave their arrays: in memory, or in a folder that outlasts the process."""

import json
import math
import mmap
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import replacing

Arrays = Mapping[str, NDArray[Any]]


class Shelf(Protocol):
    """Named records of named arrays. A record is there whole or not at all."""

    def put(self, name: str, arrays: Arrays) -> None: ...

    def get(self, name: str, keys: Iterable[str] | None = None, part: Any = ...) -> Arrays:
        """Each array of the record, or each of `keys`, indexed by `part`."""


@dataclass(frozen=True)
class MemoryShelf:
    records: dict[str, Arrays] = field(default_factory=dict)

    def put(self, name: str, arrays: Arrays) -> None:
        self.records[name] = arrays

    def get(self, name: str, keys: Iterable[str] | None = None, part: Any = ...) -> Arrays:
        return {key: self.records[name][key][part] for key in keys or self.records[name]}


@dataclass(frozen=True)
class FolderShelf:
    """Workers on several machines may share it.

    A record is a line of JSON and then the arrays' bytes. Blocks mostly read thin strips of their
    neighbours, which NumPy's archives cannot give and HDF5 gives slowly.
    """

    folder: Path

    def __contains__(self, name: str) -> bool:
        return self._path(name).is_file()

    def inner(self, name: str) -> "FolderShelf":
        return FolderShelf(self.folder / name)

    def put(self, name: str, arrays: Arrays) -> None:
        starts = accumulate((array.nbytes for array in arrays.values()), initial=0)
        layout = {
            key: (a.dtype.str, a.shape, at) for (key, a), at in zip(arrays.items(), starts, strict=False)
        }
        with replacing(self._path(name)) as partial, partial.open("wb") as file:
            file.write(json.dumps(layout).encode() + b"\n")
            for array in arrays.values():
                file.write(array.ravel().view(np.uint8).data)
            # After a power cut, a record that has its name must have its contents too.
            file.flush()
            os.fsync(file.fileno())

    def get(self, name: str, keys: Iterable[str] | None = None, part: Any = ...) -> Arrays:
        try:
            with self._path(name).open("rb") as file:
                layout, body = json.loads(file.readline()), file.tell()
                mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            wanted = {key: layout[key] for key in keys or layout}
            return {
                key: np.frombuffer(mapped, dtype, math.prod(shape), body + at).reshape(shape)[part].copy()
                for key, (dtype, shape, at) in wanted.items()
            }
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot read the working file {self._path(name)}. Delete its folder and run again."
            ) from error

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.arrays"
