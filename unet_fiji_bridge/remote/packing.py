"""Arguments and results as a file: a line of JSON, then its arrays. Unlike a pickle, it cannot run code."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError

_MODULE_OF = {
    name: f"unet_fiji_bridge.{module}"
    for module, names in {
        "values.image": ["Image"],
        "values.labelling": ["Labelling"],
        "values.runs": ["Runs"],
        "values.labels": ["Example", "Labels", "Points"],
        "values.model": ["Model"],
        "values.objects": ["FoundObject"],
        "values.roi": ["Appearance", "Kind", "Roi"],
        "imagej.calibration": ["Calibration"],
        "results.result": ["Result"],
        "results.detections": ["Detections"],
        "results.scratch": ["Scratch"],
        "results.receipts": ["Source"],
        "results.wound_frames": ["Frame"],
        "results.wounds": ["WoundSeries"],
        "evaluation.comparison": ["Comparison", "Matches", "Side"],
        "evaluation.report": ["Evaluation"],
        "multicellseg.diagnosis": ["Diagnosis", "FMeasures", "Roc"],
    }.items()
    for name in names
}
"""The only types that unpacking makes. All of them just hold values."""


def pack(value: Any, file: Path, name_of: Callable[[Path], str]) -> None:
    arrays: list[NDArray[Any]] = []

    def plain(value: Any) -> Any:
        kind = type(value)
        if _MODULE_OF.get(kind.__name__) == kind.__module__:
            return [kind.__name__, *map(plain, _parts(value))]
        if isinstance(value, np.generic):
            return plain(value.item())
        if value is None or isinstance(value, str | int | float):
            return value
        if isinstance(value, Path):
            return ["path", name_of(value)]
        if isinstance(value, bytes):
            return ["bytes", value.hex()]
        if isinstance(value, Mapping):
            return ["dict", *map(plain, value.items())]
        if hasattr(value, "__array__") and not (array := np.asarray(value)).dtype.hasobject:
            arrays.append(array)
            return ["array"]
        if isinstance(value, Sequence):
            return ["tuple" if isinstance(value, tuple) else "list", *map(plain, value)]
        raise InputError(f"A {kind.__name__} cannot travel to or from a host. Use files, arrays or text.")

    with file.open("wb") as stream:
        stream.write(json.dumps(plain(value)).encode() + b"\n")
        for array in arrays:
            np.save(stream, array, allow_pickle=False)


def unpack(file: Path, path_of: Callable[[str], Path]) -> Any:
    def made(plain: Any) -> Any:
        if not isinstance(plain, list):
            return plain
        kind, parts = plain[0], [made(part) for part in plain[1:]]
        match kind:
            case "path":
                return path_of(*parts)
            case "bytes":
                return bytes.fromhex(*parts)
            case "array":
                return np.load(stream, allow_pickle=False)
            case "dict":
                return dict(parts)
            case "tuple":
                return tuple(parts)
            case "list":
                return parts
        if kind not in _MODULE_OF:
            raise InputError(f"The other computer sent a {kind!r}, which is not a value of unet-fiji.")
        return getattr(import_module(_MODULE_OF[kind]), kind)(*parts)

    with file.open("rb") as stream:
        return made(json.loads(stream.readline()))


def _parts(value: Any) -> Sequence[Any]:
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    return [value.value] if isinstance(value, Enum) else list(value)
