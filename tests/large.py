"""Making images of a few hundred pixels take the way of large ones."""

from pathlib import Path

import numpy as np
import pytest

from unet_fiji_bridge.unet.fast import inference, objects, streaming
from unet_fiji_bridge.values import image

FORMAT_1 = Path(__file__).parent / "data" / "format-1"
EXACT = {"device": "cpu", "precision": "float32"}


def shrink_limits(monkeypatch=None):
    """Without `monkeypatch`, for the rest of the process."""
    monkeypatch = monkeypatch or pytest.MonkeyPatch()
    monkeypatch.setattr(image, "LARGE_FROM_VALUES", 200**2)
    monkeypatch.setattr(
        inference.Inference, "_fitting_voxels", lambda self, dims: {2: 384**2, 3: 80**3}[dims]
    )
    monkeypatch.setattr(objects, "_BLOCK_PIXELS", 200**2)
    monkeypatch.setattr(objects, "_CELLS_CUT_AT_ONCE", 150**2)
    monkeypatch.setattr(streaming, "MOST_TILES_FOR_ONE_WORKER", 1)


def assert_same_labels(found, expected):
    """Rounding in windows of another size may tip a pixel whose probability is a half."""
    assert found.max() == expected.max() > 0
    assert np.count_nonzero(found != expected) <= 2 + expected.size // 200_000
