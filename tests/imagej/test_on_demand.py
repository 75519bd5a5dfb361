import json
import pickle

import numpy as np
import pytest
import tifffile
import zarr

from unet_fiji_bridge.annotations.folders import find_images
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.imagej import on_demand
from unet_fiji_bridge.imagej.images import files_of, read_image
from unet_fiji_bridge.values import image as image_module
from unet_fiji_bridge.values.lazy import LazyArray

STACK = np.random.default_rng(0).integers(60000, size=(9, 70, 90), dtype=np.uint16)
BYTES = STACK.astype(np.uint8)
TIFFS = {
    "plain": (STACK, {}),
    "big-endian ImageJ": (STACK, {"imagej": True, "byteorder": ">", "truncate": True}),
    "tiled BigTIFF": (STACK, {"bigtiff": True, "tile": (32, 32), "compression": "zstd"}),
    "big-endian strips": (STACK, {"compression": "lzw", "rowsperstrip": 7, "byteorder": ">"}),
    "OME": (
        STACK.reshape(3, 3, 70, 90),
        {"ome": True, "tile": (16, 16), "photometric": "minisblack", "metadata": {"axes": "TCYX"}},
    ),
    "RGBA": (np.moveaxis(BYTES[:4], 0, -1), {"photometric": "rgb", "compression": "zlib", "metadata": None}),
    "palette": (BYTES[0], {"colormap": STACK.ravel()[:768].reshape(3, 256)}),
    "one bit": (STACK[0] > 30000, {}),
}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(image_module, "LARGE_FROM_VALUES", 1000)
    for name, value in {"_MAPPED_BYTES": 3000, "_READ_BYTES": 3000, "_CACHED_BYTES": 9000}.items():
        monkeypatch.setattr(on_demand, name, value)


def assert_reads_on_demand(path, expected):
    pixels = read_image(path, on_demand=True).pixels
    assert isinstance(pixels, LazyArray)
    np.testing.assert_array_equal(pixels, expected)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(pixels))[..., 11:50, 37:80], expected[..., 11:50, 37:80]
    )


@pytest.mark.parametrize("kind", TIFFS)
def test_a_large_tiff_is_read_box_by_box_as_a_small_one_is_read_whole(tmp_path, kind):
    tifffile.imwrite(tmp_path / "a.tif", TIFFS[kind][0], **TIFFS[kind][1])
    assert_reads_on_demand(tmp_path / "a.tif", read_image(tmp_path / "a.tif").pixels)


def test_of_a_pyramid_the_finest_level_is_read(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        writer.write(STACK[0], subifds=1, tile=(16, 16), compression="zlib")
        writer.write(STACK[0, ::2, ::2], subfiletype=1, tile=(16, 16))
    assert_reads_on_demand(tmp_path / "a.ome.tif", STACK[None, None, :1])


def test_planes_that_were_appended_one_by_one_are_a_stack(tmp_path):
    for plane in STACK:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    assert_reads_on_demand(tmp_path / "a.tif", STACK[None, None])


def test_the_files_that_an_ome_tiff_names_belong_to_it(tmp_path):
    planes = '<TiffData><UUID FileName="b.ome.tif">urn:uuid:1</UUID></TiffData>'
    tifffile.imwrite(
        tmp_path / "a.ome.tif",
        STACK[0],
        description=f'<?xml version="1.0"?><OME>{planes}</OME>',
        ome=False,
        metadata=None,
    )
    assert [path.name for path in files_of(tmp_path / "a.ome.tif")] == ["a.ome.tif", "b.ome.tif"]


@pytest.mark.parametrize("how", [{}, {"compression": "zlib", "tile": (16, 16)}])
def test_a_large_file_that_is_cut_short_is_refused_at_once(tmp_path, how):
    tifffile.imwrite(path := tmp_path / "a.tif", STACK[0], **how)
    path.write_bytes(path.read_bytes()[:-2000])
    with pytest.raises(InputError, match=r"a\.tif is damaged"):
        read_image(path, on_demand=True)


def ome_zarr(path, version, unit="nanometer"):
    """As the specification's examples have it, with a coarser level and a scale for all levels."""
    space = [{"name": name, "type": "space", **({"unit": unit} if unit else {})} for name in "zyx"]
    scales = {
        "axes": [{"name": "t", "type": "time", "unit": "minute"}, *space],
        "datasets": [
            {"path": name, "coordinateTransformations": [{"type": "scale", "scale": [1, 2000, step, step]}]}
            for name, step in (("s0", 500), ("s1", 1000))
        ],
        "coordinateTransformations": [{"type": "scale", "scale": [0.5, 1, 1, 1]}],
    }
    attributes = {"multiscales": [{**scales, "version": version}]}
    if version == "0.5":
        attributes = {"ome": {"version": version, "multiscales": [scales]}}
    group = zarr.create_group(path, zarr_format=3 if version == "0.5" else 2, attributes=attributes)
    shards = {"shards": (1, 2, 64, 64)} if version == "0.5" else {}
    group.create_array("s0", data=STACK.reshape(3, 3, 70, 90), chunks=(1, 2, 32, 32), **shards)
    return path


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr_is_read_with_its_calibration(tmp_path, version):
    image = read_image(path := ome_zarr(tmp_path / "a.ome.zarr", version))
    assert (image.voxel_size_um, image.frame_interval_s) == ((2, 0.5, 0.5), 30)
    assert isinstance(image.pixels, np.ndarray)
    assert_reads_on_demand(path, STACK.reshape(3, 1, 3, 70, 90))
    assert find_images(tmp_path) == find_images(path) == [path]


def test_a_scale_without_a_unit_is_no_calibration(tmp_path):
    assert read_image(ome_zarr(tmp_path / "a.zarr", "0.4", unit=None)).voxel_size_um == (None, None, None)


def test_a_converted_file_is_its_one_series_and_a_plate_is_refused(tmp_path):
    group = zarr.create_group(
        path := tmp_path / "a.zarr", zarr_format=2, attributes={"bioformats2raw.layout": 3}
    )
    ome_zarr(path / "0", "0.4")
    assert read_image(path).grid == (3, 3, 70, 90)
    group.attrs["plate"] = {}
    with pytest.raises(InputError, match="Name the folder of one"):
        read_image(path)


def test_a_zarr_of_pickles_is_not_opened(tmp_path):
    description = ome_zarr(tmp_path / "a.zarr", "0.4") / "s0" / ".zarray"
    description.write_text(
        json.dumps({**json.loads(description.read_text()), "compressor": {"id": "pickle"}})
    )
    with pytest.raises(InputError, match=r"Python objects|not a readable"):
        read_image(tmp_path / "a.zarr")


@pytest.mark.parametrize(
    ("scales", "shape"),
    [({"version": "0.2"}, (3, 1, 3, 70, 90)), ({"version": "0.3", "axes": [*"tzyx"]}, (3, 3, 70, 90))],
)
def test_ome_zarr_from_before_version_0_4(tmp_path, scales, shape):
    attributes = {"multiscales": [{**scales, "datasets": [{"path": "0"}]}]}
    group = zarr.create_group(tmp_path / "a.zarr", zarr_format=2, attributes=attributes)
    group.create_array("0", data=STACK.reshape(shape))
    assert_reads_on_demand(tmp_path / "a.zarr", STACK.reshape(3, 1, 3, 70, 90))
