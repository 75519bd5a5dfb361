"""The inputs and models of `features.py`, made from the public training data."""

import shutil
from itertools import cycle, islice
from pathlib import Path

import cases
import imageio.v3 as imageio
import numpy as np
import tifffile
from peers import mosaic

import unet_fiji_bridge as bridge

MODEL_STEPS = 80
VOLUME_PX = 112


def write_inputs(folder: Path, times: int) -> None:
    """With `times` as many pixels, images or weights as the smallest."""
    if (done := folder / "done").exists():
        return
    shutil.rmtree(folder / "annotated", ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    nuclei, side_px = mosaic(2048)[0], round(512 * times**0.5)
    frames = nuclei.reshape(8, 256, 8, 256).swapaxes(1, 2).reshape(-1, 256, 256)[: 4 * times]
    volumes = map(tifffile.imread, cases.images_of("bbbc050-3d", "train")[:times])
    wounds = islice(cycle(cases.images_of("bbbc019-sn15", ".")), times)
    for name, pixels, axes in (
        ("plane.tif", nuclei[:side_px, :side_px], "YX"),
        ("series.tif", frames, "TYX"),
        ("volume.tif", np.concatenate([each[:, :VOLUME_PX, :VOLUME_PX] for each in volumes], axis=2), "ZYX"),
        ("wound.tif", np.array([imageio.imread(path) for path in wounds]), "TYX"),
    ):
        tifffile.imwrite(folder / name, pixels, imagej=True, metadata={"axes": axes})
    annotated = cases.images_of("dsb2018", "train")[: 5 * times]
    cases.as_given(annotated, folder / "annotated")
    classic = {"method": "classic", "levels": 3, "width": round(12 * times**0.5), "tile_size": 100}
    bridge.train(annotated[:1], folder / "classic.h5", steps=1, **classic)
    done.touch()


def write_models(folder: Path) -> None:
    """No model ships for volumes or points. These are trained just long enough to find something."""
    if not (folder / "volume.h5").exists():
        bridge.train(cases.images_of("bbbc050-3d", "train")[:4], folder / "volume.h5", steps=MODEL_STEPS)
    if not (folder / "points.h5").exists():
        cases.as_centres(cases.images_of("dsb2018", "train")[:30], folder / "centres")
        bridge.train(folder / "centres", folder / "points.h5", steps=MODEL_STEPS)


def write_all(folder: Path, sizes: tuple[int, ...]) -> None:
    with bridge.reporting_to(bridge.Reporter()):
        for times in sizes:
            write_inputs(folder / f"{times}x", times)
        write_models(folder)
