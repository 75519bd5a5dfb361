import numpy as np
import pytest
import torch

import unet_fiji_bridge as bridge
from unet_fiji_bridge.synthetic import nuclei
from unet_fiji_bridge.unet.devices import choose_device


def test_an_absent_device_is_refused_with_the_choices():
    with pytest.raises(bridge.InputError, match=r"no device 'cuda:99'.*auto, cpu"):
        choose_device("cuda:99")


def test_float32_is_taken_when_asked_for_and_named():
    assert str(choose_device("CPU", "float32")) == f"CPU ({torch.get_num_threads()} threads, float32)"


def test_bfloat16_trains_and_predicts(monkeypatch):
    """Emulated where the CPU lacks it, so only a few steps on a small image."""
    monkeypatch.setattr("unet_fiji_bridge.unet.devices._has_bfloat16", lambda where: True)
    model = bridge.train(nuclei(np.random.default_rng(0), (64, 64), 6), steps=2, device="cpu")
    assert all(
        np.isfinite(array).all() and array.dtype in (np.float32, np.int64) for array in model.arrays.values()
    )


def test_bfloat16_finds_what_float32_finds(monkeypatch, nuclei_model):
    image, _ = nuclei(np.random.default_rng(1), (128, 128), 12)
    exact = bridge.segment(image, model=nuclei_model, device="cpu", precision="float32")
    monkeypatch.setattr("unet_fiji_bridge.unet.devices._has_bfloat16", lambda where: True)
    reduced = bridge.segment(image, model=bridge.load_model(nuclei_model), device="cpu")
    assert len(reduced.objects) == len(exact.objects) > 5
    assert np.mean((reduced.labels > 0) == (exact.labels > 0)) > 0.995
