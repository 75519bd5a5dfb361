"""Where the steps of a job leave their arrays: in memory, or in a folder that outlasts the process."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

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
    """Workers on several machines may share it. HDF5 lets them read a part of an array."""

    folder: Path

    def __contains__(self, name: str) -> bool:
        return self._path(name).is_file()

    def inner(self, name: str) -> "FolderShelf":
        return FolderShelf(self.folder / name)

    def put(self, name: str, arrays: Arrays) -> None:
        import h5py

        with replacing(self._path(name)) as partial, partial.open("w+b") as file:
            with h5py.File(file, "w") as record:
                record.update(arrays)
            # After a power cut, a record that has its name must have its contents too.
            file.flush()
            os.fsync(file.fileno())

    def get(self, name: str, keys: Iterable[str] | None = None, part: Any = ...) -> Arrays:
        import h5py

        try:
            # Records never change, and network disks often refuse locks.
            with h5py.File(self._path(name), "r", locking=False) as record:
                return {key: record[key][part] for key in keys or record}
        except OSError as error:
            raise InputError(
                f"Cannot read the working file {self._path(name)}. Delete its folder and run again."
            ) from error

    def _path(self, name: str) -> Path:
        return self.folder / f"{name}.h5"
