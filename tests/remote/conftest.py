import numpy as np
import pytest
import tifffile

from tests.remote.server import serving
from unet_fiji_bridge.synthetic import nuclei


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("ssh")) as running:
        yield running


@pytest.fixture
def annotated(tmp_path, monkeypatch):
    """In the working folder, set/images/ beside set/labels/."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name in "ab":
        for kind, pixels in zip(("images", "labels"), nuclei(rng, (64, 64), 6), strict=True):
            (tmp_path / "set" / kind).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(tmp_path / "set" / kind / f"{name}.tif", pixels)
    return tmp_path / "set"
