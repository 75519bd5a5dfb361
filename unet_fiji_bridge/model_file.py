"""The model file: one HDF5 file with a format version, JSON settings and plain arrays. Nothing is pickled."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike, replacing
from unet_fiji_bridge.hdf5 import open_hdf5
from unet_fiji_bridge.values.model import Finds, Model

FORMAT = "unet_fiji_bridge model"
FORMAT_VERSION = 1

_Settings = TypeVar("_Settings", bound=BaseModel)
_Length = Annotated[float, Field(gt=0, allow_inf_nan=False)] | None


class _Description(BaseModel):
    method: str
    finds: Finds
    class_names: tuple[str, ...] = Field(min_length=1)
    channels: PositiveInt
    dims: Literal[2, 3]
    voxel_size_um: tuple[_Length, _Length, _Length]
    settings: dict[str, Any]
    curves: dict[str, list[tuple[float, float]]]


def save_model(model: Model, path: PathLike) -> None:
    description = _Description.model_validate(model, from_attributes=True)
    # HDF5 does not recover from a full disk, so it writes to memory and Python writes the file.
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        file.attrs["format"] = FORMAT
        file.attrs["format_version"] = FORMAT_VERSION
        file["description"] = description.model_dump_json()
        arrays = file.create_group("arrays")
        for name, array in model.arrays.items():
            arrays.create_dataset(name, data=array, fletcher32=array.ndim > 0 and array.size > 0)
    with replacing(path) as partial:
        partial.write_bytes(content.getbuffer())


def load_model(path: PathLike) -> Model:
    path = Path(path)
    with open_hdf5(path) as file:
        _check_format(file.attrs, path)
        try:
            description = _Description.model_validate_json(file["description"][()])
        except ValidationError as error:
            raise damaged_model(path.name, error) from error
        arrays: dict[str, NDArray[Any]] = {}

        def collect(name: str, entry: h5py.HLObject) -> None:
            if isinstance(entry, h5py.Dataset):
                arrays[name] = np.asarray(entry[()])

        file["arrays"].visititems(collect)
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise damaged_model(path.name, f"{name} does not hold finite numbers")
    return Model(**dict(description), arrays=arrays, name=path.name)


def parsed_settings(model: Model, kind: type[_Settings]) -> _Settings:
    """The model's settings as its method's own type."""
    try:
        return kind.model_validate(model.settings)
    except ValidationError as error:
        raise damaged_model(model.name, error) from error


def damaged_model(name: str, cause: ValidationError | str) -> InputError:
    if isinstance(cause, ValidationError):
        first = cause.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return InputError(f"The model {name} is damaged ({cause}). Copy it again, or train it again.")


def _check_format(attributes: Mapping[str, Any], path: Path) -> None:
    if str(attributes.get("format")) != FORMAT:
        raise InputError(f"{path} is not a model. Choose the .h5 file that `unet-fiji train` wrote.")
    version = str(attributes.get("format_version"))
    if version != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has model format {version}, and this release reads {FORMAT_VERSION}. "
            "Upgrade unet-fiji-bridge."
        )
