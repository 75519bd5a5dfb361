"""What another program needs to run one of our networks."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from unet_fiji_bridge.unet.tiling import Shape

# The format's own default would flatten an image of very small floats.
_EPSILON = 1e-12


@dataclass(frozen=True)
class Scaling:
    """The part of the normalisation that the other program does, since only it sees the whole image."""

    percentiles: tuple[float, float] | None
    """They become 0 and 1. None asks for zero mean and unit variance."""
    per_channel: bool

    def described(self, space: str) -> dict[str, Any]:
        """As a preprocessing step of bioimage.io. `space` names the axes."""
        shared = {"axes": [*([] if self.per_channel else ["channel"]), *space], "eps": _EPSILON}
        if self.percentiles is None:
            return {"id": "zero_mean_unit_variance", "kwargs": shared}
        low, high = self.percentiles
        return {"id": "scale_range", "kwargs": {**shared, "min_percentile": low, "max_percentile": high}}

    def __call__(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        axes = tuple(range(1 + self.per_channel, images.ndim))
        if self.percentiles is None:
            offset, spread = images.mean(axes, keepdims=True), images.std(axes, keepdims=True)
        else:
            offset, high = np.percentile(images, self.percentiles, axes, keepdims=True)
            spread = high - offset
        return np.asarray((images - offset) / (spread + _EPSILON), np.float32)


@dataclass(frozen=True)
class Program:
    """Its geometry is in pixels of the image, for each of (z,) y and x."""

    module: nn.Module
    """From (N, channels, [Z,] Y, X), after `scaling`, to (N, classes + `extra_outputs`, [Z,] Y, X)."""
    scaling: Scaling | None
    step: Shape
    halo: Shape
    """How far a tile's edge reaches into its output. A multiple of `step`."""
    smallest: Shape
    extra_outputs: tuple[str, ...] = ()

    def run(self, images: NDArray[np.float32]) -> NDArray[np.float32]:
        with torch.no_grad():
            return np.asarray(self.module(torch.from_numpy(self.scaling(images) if self.scaling else images)))

    def as_torchscript(self) -> bytes:
        saved, kept = io.BytesIO(), io.BytesIO()
        with _without_warnings():
            torch.jit.save(torch.jit.script(self.module), saved)
        with zipfile.ZipFile(saved) as whole, zipfile.ZipFile(kept, "w") as archive:
            for name in whole.namelist():
                # These records quote the call stack, with the user's paths.
                if not name.endswith(".debug_pkl"):
                    archive.writestr(name, whole.read(name))
        return kept.getvalue()


def traced(network: nn.Module, channels: int, shape: Shape) -> nn.Module:
    """It takes every size that `network` takes."""
    with _without_warnings(), torch.no_grad():
        example = torch.zeros(1, channels, *shape)
        return torch.jit.trace(network.eval(), example, check_trace=False)  # type: ignore[no-untyped-call,no-any-return]


@contextmanager
def _without_warnings() -> Iterator[None]:
    """torch calls TorchScript deprecated, but deepImageJ runs nothing newer."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*torch.jit.*")
        yield
