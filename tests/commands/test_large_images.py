import csv
import os
from dataclasses import replace

import numpy as np
import PIL.Image
import psutil
import pytest
import tifffile
import zarr

import unet_fiji_bridge as bridge
from tests.large import EXACT, FORMAT_1, assert_same_labels, shrink_limits
from unet_fiji_bridge.commands.segment import segment_each
from unet_fiji_bridge.imagej.images import read_image
from unet_fiji_bridge.model_file import load_model
from unet_fiji_bridge.results import overlay_file
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.unet.fast.inference import Inference
from unet_fiji_bridge.unet.pipeline import halves

IMAGE, _ = nuclei(np.random.default_rng(1), (501, 611), 300)
SMALL = IMAGE[:120, :150]
MODEL = FORMAT_1 / "objects.h5"


@pytest.fixture
def large(monkeypatch):
    """Call it to make every later image count as large, and as too large for an overlay."""

    def shrink():
        shrink_limits(monkeypatch)
        monkeypatch.setattr(overlay_file, "MOST_PLANE_PIXELS", 0)

    return shrink


@pytest.fixture
def tiles_run(monkeypatch):
    """The tiles that the network has answered. The run is interrupted when there are `limit` of them."""

    class Tiles(list):
        limit = None

    seen, outputs = Tiles(), Inference.outputs

    def counted(*arguments):
        for tile, answer in outputs(*arguments):
            if len(seen) == seen.limit:
                seen.limit = None
                raise KeyboardInterrupt
            seen.append(tile)
            yield tile, answer

    monkeypatch.setattr(Inference, "outputs", counted)
    return seen


def saved(path, pixels=IMAGE):
    path.parent.mkdir(exist_ok=True)
    sizes = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "axes": "ZYX"[-pixels.ndim :]}
    tifffile.imwrite(
        path,
        pixels,
        bigtiff=True,
        ome=True,
        tile=(64, 64),
        compression="zlib",
        photometric="minisblack",
        metadata=sizes,
    )
    return path


def names_in(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".receipt")


def assert_same_table(path, expected):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    assert [row["class"] for row in rows] == [row["class"] for row in expected]
    assert list(rows[0]) == list(expected[0])
    for column in rows[0].keys() - {"class"}:
        np.testing.assert_allclose(
            [float(r[column]) for r in rows], [r[column] for r in expected], 0.01, 1e-3
        )


def test_blocks_of_a_real_mosaic_give_the_result_of_the_whole(
    public_data, nuclei_model, large, tiles_run, tmp_path
):
    pictures = (np.array(PIL.Image.open(p)) for p in sorted((public_data / "dsb2018/train/images").iterdir()))
    parts = [p[:256, :256] / p.max() * 1000 for p, _ in zip(pictures, range(16), strict=False)]
    path = saved(
        tmp_path / "mosaic.tif", np.block([parts[at : at + 4] for at in range(0, 16, 4)]).astype("u2")
    )
    whole = bridge.segment(path, model=nuclei_model, **EXACT)
    assert len(tiles_run) == 1
    large()
    bridge.segment(path, tmp_path / "out", model=nuclei_model, **EXACT)

    assert names_in(tmp_path / "out") == ["mosaic.csv", "mosaic.labels.tif"]
    with tifffile.TiffFile(tmp_path / "out/mosaic.labels.tif") as tiff:
        assert tiff.is_bigtiff
        assert 'PhysicalSizeX="0.5"' in tiff.ome_metadata
        assert_same_labels(tiff.asarray(), whole.labels)
    assert_same_table(tmp_path / "out/mosaic.csv", whole.table)
    borders = {tile.kept[0].start for tile in tiles_run} - {0}
    assert sum(found.box[1].start < at < found.box[1].stop for found in whole.objects for at in borders) > 5


@pytest.mark.parametrize(
    ("zoom", "dims", "labels_format"), [(1, 2, "zarr"), (0.7, 2, "tiff"), (1.3, 2, "tiff"), (1, 3, "zarr")]
)
def test_blocks_give_the_labels_table_and_probabilities_of_the_whole(
    large, tiles_run, tmp_path, zoom, dims, labels_format
):
    model = bridge.load_model(MODEL if dims == 2 else FORMAT_1 / "volume.h5")
    model = replace(model, voxel_size_um=(None, 0.5 / zoom, 0.5 / zoom))
    pixels = IMAGE if dims == 2 else np.array([IMAGE[:130, z // 9 :][:, :150] for z in range(56)])
    options = {"model": model, "probabilities": True, **EXACT}
    whole = bridge.segment(saved(tmp_path / "a.tif", pixels), **options)
    large()
    tiles_run.clear()
    result = bridge.segment(tmp_path / "a.tif", tmp_path, labels_format=labels_format, **options)

    assert len(tiles_run) > 1
    ending = {"tiff": "tif", "zarr": "zarr"}[labels_format]
    on_disk = tmp_path / f"a.labels.{ending}"
    assert_same_labels(
        zarr.open(on_disk)["0"][...] if ending == "zarr" else tifffile.imread(on_disk), whole.labels
    )
    assert read_image(on_disk).voxel_size_um == (None, 0.5, 0.5)
    assert_same_labels(result.labels, whole.labels)
    assert_same_table(tmp_path / "a.csv", whole.table)
    np.testing.assert_allclose(result.probabilities, whole.probabilities, atol=1e-4)


def test_blocks_give_the_points_of_the_whole(large, tmp_path):
    whole = bridge.detect(IMAGE, model=FORMAT_1 / "points.h5", **EXACT)
    large()
    bridge.detect(IMAGE, tmp_path, model=FORMAT_1 / "points.h5", **EXACT)
    assert names_in(tmp_path) == ["image.csv"]
    assert len(whole.table) > 50
    assert_same_table(tmp_path / "image.csv", whole.table)


def test_a_tile_that_comes_back_in_halves_changes_nothing(large, monkeypatch):
    whole, outputs = bridge.segment(IMAGE, model=MODEL, **EXACT), Inference.outputs
    large()

    def halved(self, pixels, shape, normalization, tiles):
        parts = [half for tile in tiles for half in halves(tile, self._tiling()) or [tile]]
        assert len(parts) > len(tiles)
        return outputs(self, pixels, shape, normalization, parts)

    monkeypatch.setattr(Inference, "outputs", halved)
    assert_same_labels(bridge.segment(IMAGE, model=MODEL, **EXACT).labels, whole.labels)


@pytest.mark.parametrize("model", ["objects.h5", "classic.h5"])
def test_a_long_series_of_small_planes_keeps_its_overlay(ij, monkeypatch, tmp_path, model):
    path = saved(tmp_path / "a.tif", np.array([np.roll(SMALL, 9 * z) for z in range(4)]))
    options = {"model": replace(bridge.load_model(FORMAT_1 / model), voxel_size_um=(None,) * 3), **EXACT}
    whole = bridge.segment(path, **options)
    shrink_limits(monkeypatch)
    bridge.segment(path, tmp_path, **options)
    assert ij.IJ.openImage(str(tmp_path / "a.overlay.tif")).getOverlay().size() == len(whole.objects) > 10
    assert ij.IJ.openImage(str(tmp_path / "a.labels.tif")).getStackSize() == 4
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "a.labels.tif"), whole.labels)


def test_ome_zarr_gives_ome_zarr_of_its_version_which_is_no_input_next_time(large, tmp_path):
    axes = [{"name": name, "type": "space", "unit": "micrometer"} for name in "yx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [0.25, 0.25]}]}
    scales = [{"axes": axes, "datasets": [level]}]
    group = zarr.create_group(
        tmp_path / "a.zarr", attributes={"ome": {"version": "0.5", "multiscales": scales}}
    )
    group.create_array("0", data=IMAGE, chunks=(100, 100))
    whole = bridge.segment(IMAGE, model=MODEL, **EXACT)
    large()
    for _ in range(2):
        assert len(bridge.segment(tmp_path, tmp_path, model=MODEL, **EXACT)) == 1
    assert names_in(tmp_path) == ["a.csv", "a.labels.zarr", "a.zarr"]
    labels = zarr.open(tmp_path / "a.labels.zarr")
    assert labels.attrs["ome"] == {"version": "0.5", "multiscales": scales, "image-label": {}}
    assert_same_labels(labels["0"][...], whole.labels)

    labels["0"][0, 0] = 999
    with pytest.raises(bridge.InputError, match=r"a\.labels\.zarr has been edited"):
        bridge.segment(tmp_path / "a.zarr", tmp_path, model=MODEL)


def test_an_overlay_of_an_earlier_result_does_not_stay_beside_new_labels(large, tmp_path):
    bridge.segment(IMAGE, tmp_path, model=MODEL)
    large()
    for _ in range(2):
        bridge.segment(IMAGE[::-1], tmp_path, model=MODEL)
    assert names_in(tmp_path) == ["image.csv", "image.labels.tif"]


def other_model():
    model = bridge.load_model(MODEL)
    return replace(model, arrays={**model.arrays, "head.bias": model.arrays["head.bias"] - 0.5})


def rewrite_keeping_size_and_time(path):
    before = path.stat()
    tifffile.imwrite(path, tifffile.imread(path)[::-1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    return {}


CHANGES = {
    "nothing": lambda path: {},
    "model": lambda path: {"model": other_model()},
    "settings": lambda path: {"min_size": 250},
    "input": rewrite_keeping_size_and_time,
}


@pytest.mark.parametrize("change", CHANGES)
def test_an_interrupted_image_goes_on_from_its_blocks_unless_something_changed(
    large, tiles_run, tmp_path, change
):
    large()
    tifffile.imwrite(path := tmp_path / "a.tif", IMAGE)
    tiles_run.limit = 2
    with pytest.raises(KeyboardInterrupt):
        bridge.segment(path, tmp_path / "out", model=MODEL, **EXACT)
    assert names_in(tmp_path / "out") == [".unfinished"]

    options = {"model": MODEL, **EXACT, **CHANGES[change](path)}
    tiles_run.clear()
    expected, all_tiles = bridge.segment(path, **options), list(tiles_run)
    tiles_run.clear()
    bridge.segment(path, tmp_path / "out", **options)
    assert tiles_run == (all_tiles[2:] if change == "nothing" else all_tiles) != []
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out/a.labels.tif"), expected.labels)
    assert names_in(tmp_path / "out") == ["a.csv", "a.labels.tif"]


@pytest.mark.parametrize("change", [*CHANGES, "deleted result"])
def test_an_interrupted_batch_goes_on_from_its_files_unless_something_changed(tiles_run, tmp_path, change):
    for name, shift in {"a": 0, "b": 30, "c": 60}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", np.roll(SMALL, shift, axis=0))
    tiles_run.limit = 2
    with pytest.raises(KeyboardInterrupt):
        list(segment_each(tmp_path, tmp_path, model=MODEL))

    options = {"model": MODEL, **CHANGES.get(change, lambda path: {})(tmp_path / "a.tif")}
    if change == "deleted result":
        (tmp_path / "b.csv").unlink()
    tiles_run.clear()
    results = bridge.segment(tmp_path, tmp_path, **options)
    assert len(tiles_run) == {"nothing": 1, "input": 2, "deleted result": 2}.get(change, 3)
    for name, result, expected in zip("abc", results, bridge.segment(tmp_path, **options), strict=True):
        assert result.table == expected.table
        np.testing.assert_array_equal(tifffile.imread(tmp_path / f"{name}.labels.tif"), expected.labels)
    assert ".unfinished" not in names_in(tmp_path)


def test_an_image_that_changes_during_the_run_gets_no_result(large, monkeypatch, tmp_path):
    large()
    path, outputs = tmp_path / "a.tif", Inference.outputs
    tifffile.imwrite(path, IMAGE)
    monkeypatch.setattr(Inference, "outputs", lambda *a: tifffile.imwrite(path, IMAGE[::-1]) or outputs(*a))
    with pytest.raises(bridge.InputError, match=r"a\.tif changed while"):
        bridge.segment(path, tmp_path, model=MODEL)
    assert not (tmp_path / "a.csv").exists()


def test_a_plane_too_large_for_the_classic_method_is_refused_unread(tmp_path):
    side = int(psutil.virtual_memory().total ** 0.5)
    zarr.create_array(tmp_path / "a.zarr", shape=(side, side), chunks=(4096, 4096), dtype="u2")
    with pytest.raises(bridge.InputError, match=r"a\.zarr would need about \d+ GB.*fast method"):
        bridge.segment(tmp_path / "a.zarr", tmp_path / "out", model=FORMAT_1 / "classic.h5")


def test_an_image_that_is_large_only_at_the_models_pixel_size_goes_in_blocks(large, monkeypatch):
    model = replace(load_model(MODEL), voxel_size_um=(None, 0.5, 0.5))
    coarse = {"model": model, "pixel_size": 1.5, **EXACT}
    expected = bridge.segment(IMAGE[::3, ::3][:150, :150], **coarse).labels
    large()
    monkeypatch.delattr("unet_fiji_bridge.unet.fast.prediction.Predictor.__call__")
    assert_same_labels(np.asarray(bridge.segment(IMAGE[::3, ::3][:150, :150], **coarse).labels), expected)
