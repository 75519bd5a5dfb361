import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import unet_fiji_bridge as bridge
from tests.fiji import driver
from unet_fiji_bridge.fiji.worker import running_workers, stop_workers
from unet_fiji_bridge.imagej.tiff_writing import write_tiff
from unet_fiji_bridge.results.objects import objects_of
from unet_fiji_bridge.results.result import Result
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.values.image import Image
from unet_fiji_bridge.values.labels import Labels


@pytest.fixture(scope="module", autouse=True)
def _own_workers(tmp_path_factory):
    """The user's own workers and Fiji are out of reach, and none of ours outlives the tests."""
    with pytest.MonkeyPatch.context() as patch:
        home = tmp_path_factory.mktemp("home")
        for name in ("HOME", "USERPROFILE", "XDG_CACHE_HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA"):
            patch.setenv(name, str(home))
        yield
        stop_workers()
        driver.until(lambda: not running_workers())


@pytest.fixture(scope="module")
def imagej_folder(tmp_path_factory):
    if not (driver.JAR.is_file() and shutil.which("Xvfb")):
        pytest.skip(f"needs Xvfb, and ImageJ at {driver.JAR} or IMAGEJ_JAR")
    folder = tmp_path_factory.mktemp("Image J")
    bridge.install_fiji(folder)
    return folder


@pytest.fixture(scope="module")
def fiji_folder(tmp_path_factory):
    """The jars of FIJI_HOME with plugins of our own, so that nothing is installed into the user's Fiji."""
    if not (home := os.environ.get("FIJI_HOME")):
        pytest.skip("needs Fiji: set FIJI_HOME to its folder")
    folder = tmp_path_factory.mktemp("Fiji")
    shutil.copytree(Path(home).absolute() / "jars", folder / "jars", copy_function=os.symlink)
    bridge.install_fiji(folder)
    return folder


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """plain.tif, the hyperstack series.tif, and annotated/ with two images that carry overlays."""
    folder, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(5)
    planes, labels = zip(*(nuclei(rng, (96, 128), 12) for _ in range(6)), strict=True)
    write_tiff(folder / "plain.tif", Image(planes[0][None, None, None], voxel_size_um=(None, 0.5, 0.5)))
    series = np.reshape(planes, (2, 1, 3, 96, 128))
    series = np.concatenate([np.zeros_like(series), series], axis=1)
    write_tiff(folder / "series.tif", Image(series, voxel_size_um=(2, 0.5, 0.5), frame_interval_s=60))
    (folder / "annotated").mkdir()
    for name, plane, instances in zip("ab", planes[1:], labels[1:], strict=False):
        image, instances = Image(plane[None, None, None]), instances[None, None]
        objects = objects_of(Labels(instances, np.ones(instances.max() + 1, np.int32), instances < 0))
        rois = [replace(roi, properties={}) for roi in Result(image, objects, ("nucleus",), 2).rois]
        write_tiff(folder / "annotated" / f"{name}.tif", image, rois)
    return folder
