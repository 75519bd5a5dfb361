"""The part of caffe's message types that U-Nets use, as protobuf classes.

They are declared here and not in a .proto file, so that nothing has to be compiled.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message = Any
"""Its fields exist only at run time."""

_ENUMS = {
    "Phase": "TRAIN TEST",
    "Pool": "MAX AVE STOCHASTIC",
    "VarianceNorm": "FAN_IN FAN_OUT AVERAGE",
    "Distance": "IOU EUCLIDEAN",
    "Mode": "CPU GPU",
    "SnapshotFormat": "HDF5 BINARYPROTO",
}
_WINDOW = (
    "*uint32 pad, *uint32 kernel_size, *uint32 stride, "
    "uint32 pad_h, uint32 pad_w, uint32 kernel_h, uint32 kernel_w, uint32 stride_h, uint32 stride_w"
)
# Each field is "type name", with * before it if it repeats, and =default or #number after it.
_MESSAGES = {
    "Net": "string name, *Layer layer",
    "Layer": (
        "string name, string type, *string bottom, *string top, *Rule include, *Rule exclude, *Param param, "
        "Data hdf5_data_param, Deformation create_deformation_param, Resampling apply_deformation_param, "
        "Curves value_augmentation_param, Transformation value_transformation_param, "
        "Convolution convolution_param, Pooling pooling_param, ReLU relu_param, Dropout dropout_param, "
        "Concat concat_param, F1 f1_param"
    ),
    "Rule": "Phase phase",
    "Param": "string name, double lr_mult=1, double decay_mult=1",
    "Data": "string source, uint32 batch_size=1, bool shuffle",
    "Numbers": "*double v",
    "Integers": "*int32 v",
    "Deformation": (
        "uint32 batch_size=1, uint32 nz, uint32 ny, uint32 nx, uint32 ncomponents, double voxel_relsize_z=1, "
        "Integers random_elastic_grid_spacing, Numbers random_elastic_deform_magnitude, "
        "Numbers random_rotate_from, Numbers random_rotate_to, Integers random_mirror_flag, "
        "Numbers random_offset_from, Numbers random_offset_to, bool random_offset_range_from_pdf"
    ),
    "Resampling": "string interpolation, string extrapolation=mirror, string output_shape_from",
    "Curves": (
        "double black_from, double black_to, double white_from=1, double white_to=1, "
        "double slope_min=1, double slope_max=1, uint32 n_control_point_insertions=2, uint32 lut_size=256"
    ),
    "Transformation": "Numbers offset, Numbers scale",
    "Filler": (
        "string type=constant, double value, double min, double max=1, double mean, double std=1, "
        "VarianceNorm variance_norm"
    ),
    "Convolution": (
        f"uint32 num_output, {_WINDOW}, *uint32 dilation, uint32 group=1, bool bias_term=true, "
        "Filler weight_filler, Filler bias_filler"
    ),
    "Pooling": f"Pool pool, {_WINDOW}, bool global_pooling",
    "ReLU": "double negative_slope",
    "Dropout": "double dropout_ratio=0.5",
    "Concat": "int32 axis=1",
    "F1": "Distance distance_mode, double distance_threshold=0.5",
    "Solver": (
        "string net, string type=SGD, double base_lr, double momentum, double momentum2=0.999, "
        "double delta=1e-8, double weight_decay, string lr_policy=fixed, double gamma, uint32 stepsize, "
        "*uint32 stepvalue, uint32 max_iter, uint32 display, uint32 test_interval, uint32 snapshot, "
        "string snapshot_prefix, SnapshotFormat snapshot_format, Mode solver_mode, int64 random_seed"
    ),
    # Weights in caffe's binary format. Packed floats are read as bytes, which numpy takes without a loop.
    "StoredNet": "*StoredLayer layer#100",
    "StoredLayer": "string name#1, *StoredBlob blobs#7",
    "StoredBlob": "bytes data#5, StoredShape shape#7",
    "StoredShape": "*int64 dim#1",
}


def _pool() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="caffe_unet.proto")
    for name, values in _ENUMS.items():
        file.enum_type.add(name=name, value=[{"name": v, "number": n} for n, v in enumerate(values.split())])
    for name, fields in _MESSAGES.items():
        file.message_type.add(name=name, field=[_field(f, n) for n, f in enumerate(fields.split(", "), 1)])
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


def _field(declaration: str, position: int) -> dict[str, Any]:
    kind, rest = declaration.removeprefix("*").split()
    rest, _, number = rest.partition("#")
    name, _, default = rest.partition("=")
    own_type = "TYPE_ENUM" if kind in _ENUMS else "TYPE_MESSAGE" if kind in _MESSAGES else None
    return {
        "name": name,
        "number": int(number or position),
        "label": "LABEL_REPEATED" if declaration.startswith("*") else "LABEL_OPTIONAL",
        "type": own_type or f"TYPE_{kind.upper()}",
        "type_name": own_type and f".{kind}",
        "default_value": default or None,
    }


_POOL = _pool()
TRAIN, TEST = 0, 1


def new_message(kind: str, /, **fields: Any) -> Message:
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(kind))(**fields)


def enum_name(message: Message, field: str) -> str:
    return str(message.DESCRIPTOR.fields_by_name[field].enum_type.values[getattr(message, field)].name)
