"""The fast method's part in the training loop: its batches, loss, optimisers and validation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unet_fiji_bridge.evaluation.comparison import DEFAULT_MATCH_DISTANCE_PX
from unet_fiji_bridge.evaluation.validation import Validation
from unet_fiji_bridge.unet.devices import Device
from unet_fiji_bridge.unet.fast.inference import Inference
from unet_fiji_bridge.unet.fast.losses import object_loss, point_loss
from unet_fiji_bridge.unet.fast.network import Network
from unet_fiji_bridge.unet.fast.planning import PatchPlan, plan_min_sizes_px, plan_patches, plan_thresholds
from unet_fiji_bridge.unet.fast.prediction import Predictor, model_shape
from unet_fiji_bridge.unet.fast.settings import Thresholds, settings_of
from unet_fiji_bridge.unet.fast.sources import SourceMaker
from unet_fiji_bridge.unet.fast.targets import object_targets, point_targets
from unet_fiji_bridge.unet.fast.validation import Validator
from unet_fiji_bridge.unet.fields import annotated_fields
from unet_fiji_bridge.unet.muon import Muon
from unet_fiji_bridge.unet.patches import Patches
from unet_fiji_bridge.unet.replay import Replayed
from unet_fiji_bridge.unet.trainer import backpropagated
from unet_fiji_bridge.unet.weights import weights_of
from unet_fiji_bridge.values.jobs import TrainingJob
from unet_fiji_bridge.values.model import Model

_ADAM_SHARE_OF_RATE = 0.4
_WARM_UP_STEPS = 25
_DECAY_SHARE = 0.7
_FIXED_STATISTICS_FROM = 0.65


class FastLearner:
    def __init__(
        self, job: TrainingJob, model: Model, network: Network, device: Device, plan: PatchPlan | None = None
    ) -> None:
        """`model` says what is to be learnt. Its weights are not used."""
        self.network, self._model, self._device = device.place(network), model, device
        self.optimizers = _optimizers(network, job.options["learning_rate"])
        self._settings = settings = settings_of(model)

        shape_of = partial(model_shape, model=model, settings=settings)
        slices = max(shape_of(example.image)[0] for example in job.examples)
        self._plan = plan or plan_patches(job, settings.scale, network.tiling.step, slices, device)
        patch_shape = self._plan.batches.patch_shape
        maker = SourceMaker(
            shape_of, self._targets(job), patch_shape, device.where, np.random.default_rng(job.seed)
        )
        self._patches = Patches(maker.for_training(job.data_sets), patch_shape, self._plan.warp)
        self._min_sizes_px = plan_min_sizes_px(maker.sizes_by_class(), settings.scale)
        self._set_thresholds(plan_thresholds(model.finds, settings.scale, self._min_sizes_px[0]))

        judged = [
            (e, [(f, maker.of(e, f)) for f in annotated_fields(e.labels, model.dims)]) for e in job.validation
        ]
        self._loss = partial(point_loss if model.finds == "points" else object_loss, table=maker.table())
        self._validator = Validator(
            judged, self._loss, job.options.get("match_distance", DEFAULT_MATCH_DISTANCE_PX)
        )
        self._learn_by_mode = {training: Replayed(self._learn_from) for training in (True, False)}

    def learn(self, rng: np.random.Generator, done: float) -> Tensor:
        # The statistics of a few 3D patches vary so much that the network must get used to fixed ones.
        self.network.train(self._model.dims == 2 or done < _FIXED_STATISTICS_FROM)
        return self._learn_by_mode[self.network.training](*self._patches.draw(self._plan.batches.size, rng))

    def rate(self, step: int, done: float) -> float:
        return min((step + 1) / _WARM_UP_STEPS, 1, (1 - done) / _DECAY_SHARE)

    def validate(self) -> Validation:
        return self._validator.validate(self._predictor())

    def tune_thresholds(self) -> None:
        self._set_thresholds(self._validator.tuned_thresholds(self._predictor(), self._min_sizes_px))

    def model(self) -> Model:
        return replace(self._model, settings=self._settings.model_dump(), arrays=weights_of(self.network))

    def _learn_from(self, smooth: Tensor, ids: Tensor) -> Tensor:
        images, maps = smooth[:, : self._model.channels], smooth[:, self._model.channels :]
        with self._device.autocast():
            outputs = self.network(self._device.batch(self._plan.lighting(images)))
        return backpropagated(self._loss(outputs, maps, ids))

    def _predictor(self) -> Predictor:
        inference = Inference([self._device.place(self.network.folded())], self._device)
        return Predictor(self._model, self._settings, inference)

    def _set_thresholds(self, thresholds: Thresholds) -> None:
        self._settings = self._settings.model_copy(update={"thresholds": thresholds})

    def _targets(self, job: TrainingJob) -> Any:
        scale = self._settings.scale
        if self._model.finds == "objects":
            return partial(object_targets, scale=scale)
        return partial(
            point_targets, scale=scale, ignore_radius_px=job.options.get("ignore_radius", 0) * scale.zoom[2]
        )


def _optimizers(network: Network, rate: float) -> Sequence[torch.optim.Optimizer]:
    """Muon for the inner kernels. Adam for the first and last layers, the 1 x 1 kernels and the scales."""
    named = dict(network.named_parameters())
    inner = [name for name in named if name.endswith("convolution.weight") and not name.startswith("down.0.")]
    kernels = [named.pop(name) for name in inner]
    return [
        Muon(kernels, lr=rate, momentum=0.9, weight_decay=0.05),
        torch.optim.AdamW(
            named.values(), rate * _ADAM_SHARE_OF_RATE, (0.9, 0.99), weight_decay=0.01, fused=True
        ),
    ]
