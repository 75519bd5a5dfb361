import io
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest

from tests import assays
from unet_fiji_bridge import segment, train
from unet_fiji_bridge.commands.wound import SHIPPED_MODEL

RNG, SHAPE = np.random.default_rng(0), assays.SHAPE
WOUND = assays.strip(140, 10)


def as_jpeg(pixels):
    file = io.BytesIO()
    PIL.Image.fromarray(pixels.astype(np.uint8)).save(file, "JPEG", quality=50)
    return np.array(PIL.Image.open(file))


EMPTY = {
    "read noise": RNG.normal(100, 10, SHAPE),
    "around zero": RNG.normal(0, 1, SHAPE),
    "uniform": RNG.integers(0, 256, SHAPE),
    "shot noise under a gradient": RNG.poisson(np.linspace(40, 100, SHAPE[1]), SHAPE),
    "closed shutter": RNG.poisson(0.05, SHAPE),
    "JPEG": as_jpeg(RNG.normal(100, 6, SHAPE)),
}


@pytest.mark.parametrize("pixel_size", [None, 0.6, 3])
@pytest.mark.parametrize("name", EMPTY)
def test_a_frame_of_noise_has_no_cells(name, pixel_size):
    assert segment(EMPTY[name], model=SHIPPED_MODEL, pixel_size=pixel_size).labels.all()


@pytest.mark.parametrize("drawn", ["wound", "cells"])
def test_a_noisy_wound_stays_open(drawn):
    noisy = assays.photograph(WOUND) + np.random.default_rng(1).normal(0, 20, SHAPE)
    found = segment(noisy, model=assays.model(drawn)).labels > 0
    assert assays.overlap(found if drawn == "wound" else ~found, WOUND) > 0.8


def test_cells_that_look_like_noise_can_still_be_learnt():
    grainy = 128 + np.random.default_rng(2).standard_normal(SHAPE) * np.where(WOUND, 1, 25)
    model = train((grainy, WOUND), method="multicellseg", drawn="wound")
    assert assays.overlap(segment(grainy[::-1], model=model).labels > 0, WOUND[::-1]) > 0.9


def test_a_model_saved_without_the_rule_is_left_to_its_svms():
    model = assays.model("wound")
    always_cells = {**model.arrays, "combined": np.float32([0, 0, 0, 0, 0, -1])}
    settings = {name: model.settings[name] for name in ("patch_size_px", "log_odds_per_unit")}
    older = replace(model, arrays=always_cells, settings=settings)
    assert not segment(EMPTY["read noise"], model=older).labels.any()
