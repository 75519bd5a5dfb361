import h5py
import numpy as np
import pytest

from unet_fiji_bridge import hdf5
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.hdf5 import open_hdf5


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "modèle 1.h5"
    with h5py.File(path, "w") as file:
        file.create_dataset("group/values", data=np.arange(5000), compression="gzip")
    return path


def read(path, **limits):
    with open_hdf5(path, **limits) as file:
        return file["group/values"][()]


def test_links_within_the_file_are_fine_even_in_a_circle(path):
    with h5py.File(path, "a") as file:
        file["alias"] = h5py.SoftLink("/group/values")
        file["group/itself"] = file["group"]
        file["nothing"] = h5py.Empty("f4")
    assert read(path)[-1] == 4999


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not an HDF5 file"),
        (b"<html>Not found</html>", "not an HDF5 file"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
    ],
)
def test_other_kinds_of_file_are_named(path, content, cause):
    path.write_bytes(content)
    with pytest.raises(InputError, match=f"modèle 1.h5 .*{cause}"):
        read(path)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match=r"gone\.h5 does not exist"):
        read(tmp_path / "gone.h5")
    with pytest.raises(InputError, match="is not a file"):
        read(tmp_path)


def test_half_a_download(path):
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match=r"modèle 1\.h5.*damaged"):
        read(path)


def test_damage_that_shows_only_on_reading(path):
    with h5py.File(path) as file:
        start = file["group/values"].id.get_chunk_info(0).byte_offset
    content = bytearray(path.read_bytes())
    content[start : start + 50] = bytes(50)
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_the_callers_own_mistake_is_not_blamed_on_the_file(path):
    with pytest.raises(KeyError), open_hdf5(path):
        {}["oops"]


@pytest.mark.parametrize("kind", ["link", "storage", "virtual"])
def test_references_to_other_files_are_refused(path, tmp_path, kind):
    other = tmp_path / "other.h5"
    with h5py.File(other, "w") as file:
        file["values"] = np.arange(4, dtype="u1")
    with h5py.File(path, "a") as file:
        if kind == "link":
            file["group/outside"] = h5py.ExternalLink(other, "values")
        elif kind == "storage":
            file.create_dataset("group/outside", (4,), "u1", external=[(other, 0, 4)])
        else:
            layout = h5py.VirtualLayout((4,), "u1")
            layout[:] = h5py.VirtualSource(other, "values", (4,))
            file.create_virtual_dataset("group/outside", layout)
    with pytest.raises(InputError, match=r"refers to other files.*group/outside"):
        read(path)


@pytest.mark.parametrize(
    "layout",
    [
        {"shape": (2**30, 2**30), "dtype": "f4", "chunks": (8, 8)},
        {"shape": (2**28,), "dtype": "f4"},
        {"shape": (1,), "dtype": "f4", "maxshape": (None,), "chunks": (2**28,)},
        {"shape": (), "dtype": f"S{2**30}"},
    ],
)
def test_a_small_file_cannot_claim_a_gigabyte(path, layout):
    with h5py.File(path, "a") as file:
        file.create_dataset("huge", **layout)
    with pytest.raises(InputError, match=r"claims to hold.*huge"):
        read(path)


def test_the_size_limit_counts_all_datasets(path):
    with h5py.File(path, "a") as file:
        file["more"] = np.arange(5000)
    assert len(read(path, max_bytes=80_000)) == 5000
    with pytest.raises(InputError, match="claims to hold"):
        read(path, max_bytes=79_999)


def test_too_many_entries(path, monkeypatch):
    monkeypatch.setattr(hdf5, "MAX_ENTRIES", 1)
    with pytest.raises(InputError, match="more than 1 entries"):
        read(path)
