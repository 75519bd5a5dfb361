"""A command gives on a server what it gives here."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
import zarr

import unet_fiji_bridge as bridge
from tests import assays
from tests.fiji.driver import until
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.imagej.images import read_image, read_rois_in
from unet_fiji_bridge.imagej.tiff_writing import write_tiff

HOSTILE = ["-rf", "a b'c\"d", "$(touch x);`touch y`&", "Zoë\n細胞 %41+*\\", os.fsdecode(b"\xff")]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("[!.]*")}


def test_names_stay_text_and_a_bad_or_corrected_image_stops_no_other(server, annotated, nuclei_model, capsys):
    images = Path("my $HOME; images")
    images.mkdir()
    for name in (*HOSTILE, "corrected"):
        shutil.copy(annotated / "images/a.tif", images / f"{name}.tif")
    (images / "broken.tif").write_text("no image")
    command = ["segment", str(images), "--model", str(nuclei_model), "--roi-set", "--device", "cpu", "-o"]
    assert main([*command, "here"]) == 1
    overlay, _, properties = read_rois_in(Path("here/corrected.overlay.tif"))
    Path("there").mkdir()
    edited = Path("there/corrected.overlay.tif")
    write_tiff(edited, read_image(images / "corrected.tif"), overlay[1:], properties)
    correction = edited.read_bytes()
    capsys.readouterr()

    assert main([*command, "there", "--host", "gpu"]) == 1
    assert "have been edited" in capsys.readouterr().err
    assert edited.read_bytes() == correction
    assert not Path("there/corrected.csv").exists()
    assert Path("there/-rf.csv").exists()
    (job,) = server.jobs()
    assert job.stat().st_mode & 0o077 == job.parent.stat().st_mode & 0o077 == 0
    assert not (job / "inputs").exists()

    edited.unlink()
    assert main([*command, "there", "--host", "gpu"]) == 1
    said = capsys.readouterr()
    assert "Picking up" in said.out
    assert "1 of 7 images were skipped" in said.err
    assert str(server.folder) not in said.out + said.err
    here, there = contents("here"), contents("there")
    assert here.keys() == there.keys()
    assert len(there) == 4 * 6
    # A zip holds the time.
    assert all(here[name] == there[name] for name in here if not name.endswith(".zip"))
    assert server.commands() == {"unet-fiji serve"}
    assert not server.jobs()


def test_arrays_and_a_model_in_memory_give_results_in_memory(server, annotated, nuclei_model):
    images = [tifffile.imread(annotated / "images/a.tif"), annotated / "images/b.tif"]
    options = {"model": bridge.load_model(nuclei_model), "pixel_size": 0.5, "device": "cpu"}
    here, there = bridge.detect(images, **options), bridge.detect(images, host="gpu", **options)
    assert [found.table for found in there] == [found.table for found in here]
    assert len(there[0].table) > 3
    assert np.array_equal(there[0].image.pixels.squeeze(), images[0])
    assert not server.jobs()


def test_ome_zarr_travels_both_ways_and_replaces_an_earlier_result(server, annotated, nuclei_model):
    group = zarr.open_group("a.zarr", mode="w", zarr_format=2)
    group.create_array("0", data=tifffile.imread(annotated / "images/a.tif"), chunks=(32, 32))
    axes = [{"name": name, "type": "space"} for name in "yx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1]}]}
    group.attrs["multiscales"] = [{"version": "0.4", "axes": axes, "datasets": [level]}]
    here = bridge.segment("a.zarr", model=nuclei_model)
    bridge.segment("a.zarr", "out", model=nuclei_model, min_size=9999, roi_set=True)
    there = bridge.segment("a.zarr", "out", model=nuclei_model, host="gpu")
    assert here.labels.any()
    assert np.array_equal(there.labels, here.labels)
    assert np.array_equal(read_image(Path("out/a.labels.zarr")).pixels.squeeze(), here.labels)
    assert {path.name for path in Path("out").iterdir()} == {
        ".a.receipt",
        "a.csv",
        "a.labels.zarr",
        "a.overlay.tif",
    }


def test_a_wound_series_keeps_the_name_of_its_folder(server, tmp_path):
    frames = [assays.photograph(assays.strip(width_px, shape=(80, 160))) for width_px in (80, 60)]
    (assay := tmp_path / "well 1").mkdir()
    for number, frame in enumerate(frames):
        tifffile.imwrite(assay / f"t{number}.tif", frame)
    here = bridge.wound(assay, tmp_path / "here")
    bridge.wound(assay, assay, frame_interval=60)
    there = bridge.wound(assay, assay, host="gpu")
    assert there.table == here.table
    assert [roi.vertices.tolist() for roi in there.rois] == [roi.vertices.tolist() for roi in here.rois]
    assert "well 1.wound.csv" in contents(assay)
    assert contents(tmp_path / "here").items() <= contents(assay).items()


def test_a_server_s_result_belongs_to_the_image_here(server, annotated):
    """Blank images are known only by their place, and each job has a folder of its own."""
    for plate in "AB":
        Path(plate).mkdir()
        tifffile.imwrite(f"{plate}/a.tif", np.zeros((40, 40), np.uint8))
    bridge.wound("A", "out", host="gpu")
    bridge.wound("A", "out", frame_interval=60)
    with pytest.raises(bridge.InputError, match="another image") as refusal:
        bridge.wound("B", "out")
    assert str(Path("A/a.tif").resolve()) in str(refusal.value)


def test_evaluate_finds_annotations_beside_an_image_and_brings_its_report(server, annotated):
    arguments = {"data": "set/images/a.tif", "against": "set/labels/b.tif"}
    here = bridge.evaluate(**arguments, json="here.json")
    there = bridge.evaluate(**arguments, json="reports/there.json", host="gpu")
    assert there.as_json() == here.as_json() == Path("reports/there.json").read_text()


def test_an_input_is_not_overwritten(server, annotated, nuclei_model):
    shutil.copy(nuclei_model, "model.h5")
    with pytest.raises(bridge.InputError, match="is an input"):
        bridge.train("set", "model.h5", from_="model.h5", host="gpu")
    assert Path("model.h5").read_bytes() == nuclei_model.read_bytes()


def test_a_job_without_output_ends_with_its_connection(server, annotated):
    class Cutting(bridge.Reporter):
        def say(self, text):
            if "Foreground" in text:
                server.cut_connections()

    with bridge.reporting_to(Cutting()), pytest.raises(bridge.InputError, match="Run the command again"):
        bridge.train("set", steps=10**6, host="gpu")
    until(lambda: not server.jobs() and not server.runners())
