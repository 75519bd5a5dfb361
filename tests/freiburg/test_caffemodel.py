import struct

import h5py
import numpy as np
import pytest

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.freiburg.caffemodel import read_weights, write_weights


def test_weights_in_binary_protobuf(tmp_path):
    def field(key, content):
        return key + bytes([len(content)]) + content

    blob = field(b"\x2a", struct.pack("<2f", 1.5, -2)) + field(b"\x3a", field(b"\x0a", bytes([2, 1])))
    layer = field(b"\x0a", b"conv") + field(b"\x12", b"Convolution") + field(b"\x3a", blob)
    (tmp_path / "w.h5").write_bytes(field(b"\x0a", b"net") + field(b"\xa2\x06", layer))
    assert read_weights(tmp_path / "w.h5")["conv"][0].tolist() == [[1.5], [-2]]


def test_unusable_weights_are_refused(tmp_path):
    path = tmp_path / "w.caffemodel.h5"
    write_weights(path, {"a/b": [np.float32([np.nan])]})
    with pytest.raises(InputError, match="NaN or infinite weights in a/b"):
        read_weights(path)
    with h5py.File(path, "a") as file:
        file[".unet-ident"] = np.bytes_("other")
    with pytest.raises(InputError, match="belongs to the model other"):
        read_weights(path, "mine")
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="Git LFS"):
        read_weights(path)
