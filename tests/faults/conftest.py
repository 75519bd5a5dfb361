import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

import unet_fiji_bridge as bridge
from tests import assays
from unet_fiji_bridge.synthetic import nuclei

DATA = Path(__file__).parents[1] / "data"


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The working folder, with an input for every command."""
    monkeypatch.chdir(tmp_path)
    image, labels = nuclei(np.random.default_rng(0), (64, 64), 6)
    tifffile.imwrite("cells.tif", image)
    tifffile.imwrite("labels.tif", labels.astype(np.uint16))
    tifffile.imwrite("scratch.tif", assays.photograph(assays.strip(60, shape=(80, 160))))
    bridge.embed("cells.tif", labels, "annotated.tif")
    shutil.copy(DATA / "format-1/objects.h5", "fast.h5")
    shutil.copy(DATA / "format-1/classic.h5", "classic.h5")
    shutil.copy(DATA / "freiburg/tiny2d.modeldef.h5", "net.modeldef.h5")
    return tmp_path
