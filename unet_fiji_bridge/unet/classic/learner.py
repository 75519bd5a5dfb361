"""The classic method's part in the training loop: its data, and validation on whole images."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.evaluation.comparison import DEFAULT_MATCH_DISTANCE_PX, compare
from unet_fiji_bridge.evaluation.report import Evaluation
from unet_fiji_bridge.evaluation.validation import Validation, validation_of
from unet_fiji_bridge.freiburg.prototxt import parse_prototxt
from unet_fiji_bridge.reporting import reporter, say
from unet_fiji_bridge.unet.classic.augmentation import augmentation_of
from unet_fiji_bridge.unet.classic.decoding import Candidate, connected_pieces
from unet_fiji_bridge.unet.classic.description import description_of
from unet_fiji_bridge.unet.classic.fitter import ClassicFitter, field_loss, source_of
from unet_fiji_bridge.unet.classic.inference import Inference, frozen_copy
from unet_fiji_bridge.unet.classic.network import Network
from unet_fiji_bridge.unet.classic.prediction import decode, result_of
from unet_fiji_bridge.unet.classic.preprocessing import network_inputs
from unet_fiji_bridge.unet.classic.rescaling import Rescaling, plan_rescalings
from unet_fiji_bridge.unet.classic.solver import check_solver
from unet_fiji_bridge.unet.classic.targets import Targets, make_targets
from unet_fiji_bridge.unet.devices import Device
from unet_fiji_bridge.unet.fields import Field, annotated_fields
from unet_fiji_bridge.unet.patches import Source
from unet_fiji_bridge.unet.weights import weights_of
from unet_fiji_bridge.values.jobs import TrainingJob
from unet_fiji_bridge.values.labels import Example
from unet_fiji_bridge.values.model import Model

# The paper drops what is smaller than 95% of the training objects. That is the most that is tried.
_MIN_SIZE_PERCENTILE = 5
_MIN_SIZE_SHARES = (0.25, 0.5, 1)
_BUDGET_SHARE_OF_A_VALIDATION = 0.04


class _Prepared(NamedTuple):
    example: Example
    rescaling: Rescaling
    fields: list[tuple[Field, NDArray[np.float32], Targets]]


class ClassicLearner(ClassicFitter):
    def __init__(self, job: TrainingJob, model: Model, network: Network, device: Device) -> None:
        """`model` says what is to be learnt. Its weights are not used."""
        self._job, self._model, self._description = job, model, description_of(model)
        source, (z_um, _, x_um) = network.graph.source, model.voxel_size_um
        solver = parse_prototxt(self._description.solver_prototxt, "Solver", source)
        check_solver(solver, source)
        z_spacing_px = z_um / x_um if z_um and x_um else 1
        augmentation = augmentation_of(self._description.net(source), network, z_spacing_px)

        examples = list(dict.fromkeys([*job.examples, *job.validation]))
        rescalings = plan_rescalings([example.image for example in examples], self._description.preprocessing)
        self._rescalings = dict(zip(examples, rescalings, strict=True))
        self._sizes_px: list[int] = []
        super().__init__(network, solver, augmentation, self._sources(device), device)
        self._judged = [self._prepared(example) for example in job.validation]
        self._candidates: list[list[Candidate]] = []
        self._validation_loss = math.nan

    def validate(self) -> Validation:
        inference = Inference(frozen_copy(self.network, self.device), self.device, self._description.padding)
        allowed_s = 60 * (self._job.budget.minutes or math.inf) * _BUDGET_SHARE_OF_A_VALIDATION
        deadline = math.inf if self._candidates else time.monotonic() + allowed_s
        self._candidates, losses = [], []
        for _, rescaling, fields in self._judged:
            if self._candidates and time.monotonic() > deadline:
                del self._judged[len(self._candidates) :]
                say(f"To stay within the time, only {len(self._judged)} validation image(s) are scored.")
                break
            self._candidates.append([])
            for field, pixels, targets in fields:
                scores = inference.scores(pixels, inference.passes(rescaling.shape))
                losses.append(field_loss(scores, targets))
                self._candidates[-1] += decode(self._model, scores, field, rescaling)
        self._validation_loss = float(np.mean(losses or math.nan))
        return self._scored(0)

    def tune_min_size(self) -> None:
        """For the network that was validated last. Nothing is dropped unless that does better."""
        largest_px = float(np.percentile(self._sizes_px or [0], _MIN_SIZE_PERCENTILE))
        plain = self._scored(0)
        best_px, best_score = 0.0, plain.score
        for share in _MIN_SIZE_SHARES:
            if (score := self._scored(share * largest_px).score) > best_score + plain.noise / 5:
                best_px, best_score = share * largest_px, score
        if best_px:
            self._description = self._description.model_copy(update={"min_size_px": best_px})
            say(
                f"Dropping what is smaller than {best_px:.0f} model pixels raises the validation score from "
                f"{plain.score:.3f} to {best_score:.3f}, so the model does that."
            )

    def model(self) -> Model:
        return replace(self._model, settings=self._description.model_dump(), arrays=weights_of(self.network))

    def _scored(self, min_size_px: float) -> Validation:
        comparisons = []
        for (example, rescaling, _), candidates in zip(self._judged, self._candidates, strict=True):
            found = result_of(
                self._model, example.image, candidates, min_size_px / math.prod(rescaling.factors)
            )
            comparisons.append(compare(example.image, example.labels, found.to_labels()))
        distance_px = self._job.options.get("match_distance", DEFAULT_MATCH_DISTANCE_PX)
        evaluation = Evaluation(
            comparisons, self._model.class_names, self._job.finds, distance_px, self._model.name
        )
        return validation_of(evaluation, self._validation_loss)

    def _sources(self, device: Device) -> Sequence[Source]:
        """Each data set is drawn as often as any other."""
        rng, sources, done = np.random.default_rng(self._job.seed), [], 0
        with reporter().task("Computing weights") as progress:
            for data_set in self._job.data_sets:
                own: list[Source] = []
                for example in data_set:
                    for _, pixels, targets in self._prepared(example).fields:
                        own += filter(None, [source_of(pixels, targets, device, rng)])
                        self._sizes_px += np.bincount(connected_pieces(targets.classes)[0].ravel())[
                            1:
                        ].tolist()
                    done += 1
                    progress(done / len(self._job.examples))
                sources += [source._replace(share=1 / len(own)) for source in own]
        if not self._sizes_px:
            raise InputError(
                "At the model's pixel size nothing is left of the objects in "
                f"{self._job.examples[0].image.name} and any other images. "
                "Check their calibration, or give a smaller --element-size."
            )
        return sources

    def _prepared(self, example: Example) -> _Prepared:
        rescaling, fields = self._rescalings[example], annotated_fields(example.labels, self._model.dims)
        inputs = network_inputs(example.image, rescaling, self._description.preprocessing, fields)
        targets = [make_targets(example.labels, f, rescaling, self._description.targets) for f in fields]
        return _Prepared(example, rescaling, list(zip(fields, inputs, targets, strict=True)))
