"""The paper's training step: a warped tile, the weighted loss and the solver."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from unet_fiji_bridge.freiburg.schema import Message
from unet_fiji_bridge.unet.classic.augmentation import Augmentation
from unet_fiji_bridge.unet.classic.layers import centre_crop
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.classic.solver import optimizer_of, rate_factor
from unet_fiji_bridge.unet.classic.targets import Targets
from unet_fiji_bridge.unet.devices import Device
from unet_fiji_bridge.unet.patches import Patches, Source
from unet_fiji_bridge.unet.trainer import backpropagated

_CENTRES = 2**13


class ClassicFitter:
    def __init__(
        self,
        network: Network,
        solver: Message,
        augmentation: Augmentation,
        sources: Sequence[Source],
        device: Device,
    ) -> None:
        self.device, self._training_device = device, device.for_training_wide_layers()
        self.network = self._training_device.place(network)
        self.optimizers = [optimizer_of(solver, network)]
        self._solver, self._augmentation = solver, augmentation
        self._patches = Patches(sources, augmentation.tile_shape, augmentation.warp)

    def loss(self, rng: np.random.Generator, done: float) -> Tensor:
        images, truth = self._patches.draw(self._augmentation.batch_size, rng)
        if self._augmentation.curves:
            images = self._augmentation.curves.apply(images, rng)
        with self.device.autocast():
            scores = self.network(self._training_device.batch(images))
        classes, weights = centre_crop(truth, scores.shape[2:]).unbind(dim=1)
        return weighted_loss(scores, classes, weights)

    def learn(self, rng: np.random.Generator, done: float) -> Tensor:
        return backpropagated(self.loss(rng, done))

    def rate(self, step: int, done: float) -> float:
        return rate_factor(self._solver, step)


def weighted_loss(scores: Tensor, classes: Tensor, weights: Tensor) -> Tensor:
    """Σ w · cross-entropy / Σ w. Like caffe it divides by at least 1, so that no weight gives no loss."""
    losses = F.cross_entropy(scores, classes.long(), reduction="none")
    return (weights * losses).sum() / weights.sum().clamp(min=1)


def field_loss(scores: NDArray[np.float32], targets: Targets) -> float:
    return float(weighted_loss(*(torch.from_numpy(each)[None] for each in (scores, *targets[:2]))))


def source_of(
    pixels: NDArray[np.float32], targets: Targets, device: Device, rng: np.random.Generator
) -> Source | None:
    """None if there is nowhere to put a tile."""
    density = targets.sampling_density.ravel().astype(np.float64)
    if not (density.any() and targets.weights.any()):
        return None
    flat = rng.choice(len(density), _CENTRES, p=density / density.sum())
    centres_px = np.transpose(np.unravel_index(flat, targets.classes.shape)).astype(np.float64)
    # Interpolated weights would leak onto ignored pixels, which would then train as background.
    truth = np.stack([targets.classes, targets.weights], dtype=np.float32)
    smooth, discrete = (torch.from_numpy(maps).to(device.where) for maps in (pixels, truth))
    return Source(smooth, discrete, centres_px, share=1)
