"""The model file: one HDF5 file with a format version, JSON settings and plain arrays. Nothing is pickled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, PositiveInt, ValidationError

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.hdf5 import new_hdf5, open_hdf5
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
    # A training's last step can ruin the weights before any loss has shown it.
    if name := _not_finite(model.arrays):
        raise InputError(
            f"{path} was not written: the training diverged, and {name} does not hold finite numbers. "
            "Try a lower --learning-rate."
        )
    with new_hdf5(path) as file:
        file.attrs["format"] = FORMAT
        file.attrs["format_version"] = FORMAT_VERSION
        file["description"] = description.model_dump_json()
        arrays = file.create_group("arrays")
        for name, array in model.arrays.items():
            arrays.create_dataset(name, data=array, fletcher32=array.ndim > 0 and array.size > 0)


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
    if name := _not_finite(arrays):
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


def _not_finite(arrays: Mapping[str, NDArray[Any]]) -> str | None:
    """The name of the first array that holds anything else."""
    faulty = (name for name, a in arrays.items() if a.dtype.kind not in "biuf" or not np.isfinite(a).all())
    return next(faulty, None)


def _check_format(attributes: Mapping[str, Any], path: Path) -> None:
    if str(attributes.get("format")) != FORMAT:
        raise InputError(f"{path} is not a model. Choose the .h5 file that `unet-fiji train` wrote.")
    version = str(attributes.get("format_version"))
    if version != str(FORMAT_VERSION):
        raise InputError(
            f"{path} has model format {version}, and this release reads {FORMAT_VERSION}. "
            "Upgrade unet-fiji-bridge."
        )
