"""Made-up scratch assays, whose open area is known."""

from functools import cache

import numpy as np
from scipy import ndimage

from unet_fiji_bridge import Reporter, reporting_to, train
from unet_fiji_bridge.annotations.sources import read_examples
from unet_fiji_bridge.annotations.wounds import as_drawn

SHAPE = (213, 307)


def strip(width_px, angle_deg=0, shape=SHAPE):
    """A band through the middle, upright at 0 degrees."""
    y, x = np.indices(shape) - (np.reshape(shape, (2, 1, 1)) - 1) / 2
    across = x * np.cos(np.radians(angle_deg)) + y * np.sin(np.radians(angle_deg))
    return (-width_px / 2 <= across) & (across < width_px / 2)


def photograph(wound, seed=0):
    """A mottled layer and a bare dish of the same mean brightness."""
    rng = np.random.default_rng(seed)
    mottle = ndimage.gaussian_filter(rng.standard_normal(wound.shape), 1.5)
    pixels = 128 + 30 * mottle / mottle.std() * ~wound + rng.standard_normal(wound.shape)
    return pixels.clip(0, 255).astype(np.uint8)


def examples(drawn, wounds=None):
    wounds = [strip(110), strip(90, 70)] if wounds is None else wounds
    pairs = [(photograph(w, seed), w if drawn == "wound" else ~w) for seed, w in enumerate(wounds, 100)]
    return as_drawn(read_examples(pairs), drawn)


@cache
def model(drawn):
    with reporting_to(Reporter()):
        return train(examples(drawn), method="multicellseg")


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()
