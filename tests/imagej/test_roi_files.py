import subprocess
import sys
import zipfile
from dataclasses import replace

import jpype
import numpy as np
import pytest

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej.roi_files import read_roi_file, write_roi_set
from unet_fiji_bridge.imagej.roi_records import encode_roi
from unet_fiji_bridge.values.roi import Kind, Roi


def square(x, name=None):
    return Roi(Kind.RECTANGLE, box=(x, 0, 2, 2), name=name)


def zipped(path, entries, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in entries:
            archive.writestr(name, data)
    return path


def test_repeated_entry_names_are_all_kept(tmp_path):
    with pytest.warns(UserWarning, match="Duplicate name"):
        path = zipped(tmp_path / "a.zip", [("cell.roi", encode_roi(square(x))) for x in (1, 5)])
    assert [(roi.name, roi.box[0]) for roi in read_roi_file(path)] == [("cell", 1), ("cell", 5)]


@pytest.mark.parametrize("name", [None, "nucleus#2"])
def test_single_file_is_named_as_imagej_names_it(ij, tmp_path, name):
    path = tmp_path / "my cell.roi"
    path.write_bytes(encode_roi(square(1, name)))
    assert [roi.name for roi in read_roi_file(path)] == [ij.io.RoiDecoder.open(str(path)).getName()]


def test_java_reads_the_set_as_the_roi_manager_would(ij, tmp_path):
    names = ["cell", "cell", "cell-1", "../é/b", None]
    write_roi_set(tmp_path / "RoiSet.zip", [square(x, name) for x, name in enumerate(names)])
    data = jpype.JClass("java.io.ByteArrayInputStream")((tmp_path / "RoiSet.zip").read_bytes())
    stream = jpype.JClass("java.util.zip.ZipInputStream")(data)
    found = {}
    while (entry := stream.getNextEntry()) is not None:
        roi = ij.io.RoiDecoder(stream.readAllBytes(), entry.getName()).getRoi()
        found[entry.getName()] = roi.getName(), roi.getBounds().x
    assert list(found.values()) == [("cell", 0), ("cell", 1), ("cell-1", 2), ("../é/b", 3), ("0005", 4)]
    assert not any("/" in name for name in found)


def test_saving_again_replaces_the_set(tmp_path):
    path = tmp_path / "RoiSet.zip"
    write_roi_set(path, [square(1, "old"), square(2, "older")])
    write_roi_set(path, [square(3, "new")])
    assert [roi.name for roi in read_roi_file(path)] == ["new"]
    write_roi_set(path, [])
    assert read_roi_file(path) == []


def test_stray_entries_and_upper_case_suffixes(tmp_path):
    entries = [
        ("__MACOSX/set/._a.roi", b"junk"),
        ("notes.txt", b"junk"),
        ("set/A.ROI", encode_roi(square(1))),
    ]
    assert [roi.name for roi in read_roi_file(zipped(tmp_path / "SET.ZIP", entries))] == ["A"]


def test_bad_files_are_named(tmp_path):
    (tmp_path / "text.zip").write_text("not a zip")
    (tmp_path / "empty.roi").touch()
    zipped(tmp_path / "other.zip", [("notes.txt", b"")])
    zipped(tmp_path / "cut.zip", [("cell 7.roi", encode_roi(square(1))[:70])])
    for name, message in {
        "missing.zip": r"Cannot read .*missing\.zip",
        "text.zip": r"text\.zip is not a \.roi file",
        "empty.roi": r"empty\.roi is damaged",
        "other.zip": r"other\.zip holds no \.roi files",
        "cut.zip": r"ROI cell 7\.roi in .*cut\.zip is damaged",
    }.items():
        with pytest.raises(InputError, match=message):
            read_roi_file(tmp_path / name)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_damaged_zips_are_refused_or_read_rightly(tmp_path, compression):
    rng = np.random.default_rng(0)
    entries = [(f"{x}.roi", encode_roi(replace(square(x), name="cell"))) for x in range(3)]
    path = zipped(tmp_path / "a.zip", entries, compression)
    intact = np.fromfile(path, np.uint8)
    messages = []
    for _ in range(600):
        damaged = intact.copy()
        damaged[rng.integers(len(intact), size=2)] = rng.integers(256, size=2)
        damaged.tofile(path)
        try:
            assert [roi.box[0] for roi in read_roi_file(path)] == [0, 1, 2]
        except InputError as error:
            messages.append(str(error))
    assert len(messages) > 100
    assert all("a.zip" in message for message in messages)


def test_roi_code_loads_no_heavy_library():
    script = (
        "import sys; from unet_fiji_bridge.imagej import fill, roi_files, trace;"
        "print(*{'scipy', 'torch', 'numba', 'skimage', 'jpype', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
