"""`.modeldef.h5`: a network's description and settings, without its weights."""

from typing import Annotated, Any, Literal, Self

import h5py
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.files import PathLike
from unet_fiji_bridge.hdf5 import new_hdf5, open_hdf5

FileKind = Literal["definition", "weights", "solver state", "blobs"]

_INSTEAD_OF_A_DEFINITION = {
    "weights": "holds a network's weights (.caffemodel.h5), not its definition",
    "solver state": "holds a solver's state (.solverstate.h5), not a model definition",
    "blobs": "holds image arrays, not a model definition",
    None: "is not a model definition of the Freiburg U-Net plugin",
}
# Real prototxts have about 10 kB.
_MAX_ENTRY_BYTES = 4 * 2**20

_PARAMETERS = "unet_param/"
_LOSS = _PARAMETERS + "pixelwise_loss_weights/"
_PATHS = {
    "ident": ".unet-ident",
    "model_prototxt": "model_prototxt",
    "solver_prototxt": "solver_prototxt",
    "name": _PARAMETERS + "name",
    "description": _PARAMETERS + "description",
    "input_blob_name": _PARAMETERS + "input_blob_name",
    "input_dataset_name": _PARAMETERS + "input_dataset_name",
    "input_channels": _PARAMETERS + "input_num_channels",
    "padding": _PARAMETERS + "padding",
    "normalization_type": _PARAMETERS + "normalization_type",
    "element_size_um": _PARAMETERS + "element_size_um",
    "downsample_factor": _PARAMETERS + "downsampleFactor",
    "pad_input_px": _PARAMETERS + "padInput",
    "pad_output_px": _PARAMETERS + "padOutput",
    "class_names": _PARAMETERS + "classNames",
    "disk_radius_px": _PARAMETERS + "diskRadiusPx",
    "background_weight": _LOSS + "foregroundBackgroundRatio",
    "balance_sigma_px": _LOSS + "sigma1Px",
    "border_weight": _LOSS + "borderWeightFactor",
    "border_sigma_px": _LOSS + "borderWeightSigmaPx",
}
_MEMORY_TABLE = _PARAMETERS + "mapInputNumPxGPUMemMB"
_OLDER_PATHS_UM = {
    "balance_sigma_px": (_LOSS + "sigma1_um",),
    "border_sigma_px": (_LOSS + "borderWeightSigma_um", _LOSS + "borderWeightSigmaUm"),
}
_PER_AXIS = ("downsample_factor", "pad_input_px", "pad_output_px")
_VECTORS = (*_PER_AXIS, "element_size_um", "class_names")

_Amount = Annotated[float, Field(ge=0)]
# MATLAB stores whole numbers as floats, which a Literal would not accept.
_WholeNumber = BeforeValidator(lambda value: int(value) if value in (0, 1, 2, 3) else value)


class ModelDefinition(BaseModel):
    """What a `.modeldef.h5` says. Vectors are (z,) y, x. None means that the file leaves it open."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    ident: str
    name: str
    description: str
    model_prototxt: str
    solver_prototxt: str
    input_blob_name: str
    input_dataset_name: str = "data"
    input_channels: Annotated[int, Field(gt=0)] | None = None
    padding: Literal["mirror", "zero"]
    normalization_type: Annotated[Literal[0, 1, 2, 3], _WholeNumber]
    element_size_um: Annotated[tuple[Annotated[float, Field(gt=0)], ...], Field(min_length=2, max_length=3)]
    downsample_factor: tuple[Annotated[int, Field(gt=0)], ...]
    pad_input_px: tuple[int, ...]
    pad_output_px: tuple[int, ...]
    """Valid input and output tiles are `downsample_factor * k` plus these, for a whole number k."""
    class_names: tuple[str, ...] = ()
    """Background first. Empty if the model has no names."""
    disk_radius_px: Annotated[int, Field(ge=0)] | None = None
    background_weight: _Amount | None = None
    balance_sigma_px: _Amount | None = None
    border_weight: _Amount | None = None
    border_sigma_px: _Amount | None = None

    @property
    def dims(self) -> Literal[2, 3]:
        return 2 if len(self.element_size_um) == 2 else 3

    @model_validator(mode="after")
    def _has_one_value_per_axis(self) -> Self:
        for field in _PER_AXIS:
            if len(getattr(self, field)) != self.dims:
                raise ValueError(f"{_PATHS[field]} needs 1 or {self.dims} values")
        return self


def file_kind(file: h5py.File) -> FileKind | None:
    """Which of the plugin's files this is. Users rename them freely, so only the content counts."""
    if "model_prototxt" in file:
        return "definition"
    if "learned_net" in file:
        return "solver state"
    if "data" in file:
        return "weights" if isinstance(file["data"], h5py.Group) else "blobs"
    return None


def read_modeldef(path: PathLike) -> ModelDefinition:
    """Read a definition as written by any version of the plugin, by MATLAB or by h5py."""
    with open_hdf5(path) as file:
        kind = file_kind(file)
        if kind != "definition":
            raise InputError(
                f"{path} {_INSTEAD_OF_A_DEFINITION[kind]}. Choose the model's .modeldef.h5 file."
            )
        fields = _stored_fields(file)
    try:
        return ModelDefinition(**fields)
    except ValidationError as error:
        problem = error.errors()[0]
        where = f"{_PATHS[str(problem['loc'][0])]}: " if problem["loc"] else ""
        raise _unusable(path, where + problem["msg"].removeprefix("Value error, ")) from error


def read_memory_table(path: PathLike) -> list[tuple[float, float]]:
    """Input tile sizes in pixels, each with the MB that caffe needs for it. Most files have none."""
    with open_hdf5(path) as file:
        values = entry_values(file, _MEMORY_TABLE) if _MEMORY_TABLE in file else []
    return list(zip(values, values[len(values) // 2 :], strict=False))


def write_modeldef(path: PathLike, definition: ModelDefinition) -> None:
    """With the types that the plugin writes."""
    with new_hdf5(path) as file:
        for field, value in definition.model_dump(exclude_none=True).items():
            kind = np.asarray(value).dtype.kind
            number = np.int32 if kind == "i" else np.float64 if field == "element_size_um" else np.float32
            file[_PATHS[field]] = fixed_length(value) if kind == "U" else np.array(value, number)


def fixed_length(text: str | tuple[str, ...]) -> NDArray[np.bytes_]:
    """Caffe cannot read any other kind of string."""
    encoded = np.char.encode(text, "utf-8")
    return np.asarray(encoded, h5py.string_dtype("utf-8", encoded.itemsize + 1))


def _stored_fields(file: h5py.File) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for field, name in _PATHS.items():
        if name in file:
            values = entry_values(file, name)
            fields[field] = values[0] if len(values) == 1 and field not in _VECTORS else values

    element_size_um = fields.get("element_size_um", [])
    for field in _PER_AXIS:
        if len(fields.get(field, [])) == 1:
            fields[field] *= len(element_size_um)
    for field, older_names in _OLDER_PATHS_UM.items():
        for name in older_names:
            if field not in fields and name in file:
                fields[field] = _in_pixels(entry_values(file, name), element_size_um)
    return fields


def _in_pixels(length_um: list[Any], element_size_um: list[Any]) -> Any:
    match length_um, element_size_um:
        case [int() | float() as length], [*_, int() | float() as pixel_size] if pixel_size > 0:
            return length / pixel_size
    # Validation will name whichever of the two is wrong.
    return length_um


def entry_values(file: h5py.File, name: str) -> list[Any]:
    """An entry as a flat list, since writers disagree on whether a scalar has shape (), (1,) or (1, 1)."""
    entry = file[name]
    if not isinstance(entry, h5py.Dataset):
        raise _unusable(file.filename, f"{name} holds no value")
    if entry.dtype.kind not in "iuf" and not h5py.check_string_dtype(entry.dtype):
        raise _unusable(file.filename, f"{name} is neither text nor numbers")
    if entry.shape is None:
        return [""]
    if entry.nbytes > _MAX_ENTRY_BYTES:
        raise _unusable(file.filename, f"{name} is larger than {_MAX_ENTRY_BYTES // 2**20} MB")
    return [_plain(value) for value in np.ravel(entry[()])]


def _plain(value: Any) -> str | int | float:
    if isinstance(value, bytes):
        # Whatever follows a terminator is padding, and the ASCII tag is often untrue.
        text = value.partition(b"\0")[0]
        try:
            return text.decode()
        except UnicodeDecodeError:
            return text.decode("latin-1")
    # By way of text, a float32 0.1 stays 0.1 and does not become 0.10000000149.
    return float(str(value)) if isinstance(value, np.floating) else int(value)


def _unusable(path: PathLike, cause: str) -> InputError:
    return InputError(
        f"{path} is not a usable model definition ({cause}). "
        "Get a fresh copy, or save it again with the plugin's Create New Model."
    )
