"""Cellpose 3 for `peers.py`: `train_seg` with its defaults, which are those for training from scratch."""

import inspect
import json
import time
from contextlib import suppress
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np
import torch
from cellpose import dynamics, metrics, models, train
from peer_driver import WARM_UP_SHARE, Budget, decay, main, median_seconds
from torch.optim.optimizer import register_optimizer_step_pre_hook

GREY = [0, 0]
HALVINGS = 10
RATE = inspect.signature(train.train_seg).parameters["learning_rate"].default
# A briefly trained network's flows are rough, and the default check of them would discard good objects.
FLOW_THRESHOLDS, CELLPROB_THRESHOLDS = (0.4, 1.0, 0.0), (0.0, -1.0, 1.0)
LONG_CELL_ITERATIONS = 2000
TUNING_PIXELS = 4e6


class BudgetSpentError(Exception):
    pass


class Cellpose:
    def __init__(self, folder: Path) -> None:
        self.folder, self.weights = folder, folder / "weights"

    @cached_property
    def model(self) -> models.CellposeModel:
        # Given a missing file, Cellpose would download a pretrained model instead.
        return models.CellposeModel(pretrained_model=str(self.weights.resolve(strict=True)))

    def train(self, training: tuple, held_out: tuple, budget: Budget) -> dict:
        def follow_budget(optimizer: torch.optim.Optimizer, *_: object) -> None:
            """Cellpose's own warm-up and ten halvings, by time instead of by epoch."""
            spent = budget.step()
            if spent >= 1:
                raise BudgetSpentError
            for group in optimizer.param_groups:
                group["lr"] = RATE * min(1, spent / WARM_UP_SHARE) * decay(spent, HALVINGS)

        torch.manual_seed(0)
        net = models.CellposeModel(pretrained_model=False, mkldnn=False).net
        with register_optimizer_step_pre_hook(follow_budget), suppress(BudgetSpentError):
            train.train_seg(net, *training, channels=GREY, n_epochs=10**5, save_path=self.folder)
        net.save_model(self.weights)
        return {"diameter_px": round(net.diam_labels.item(), 1)}

    def tune(self, images: list, labels: list) -> dict:
        count = 1 + np.searchsorted(np.cumsum([image.size for image in images]), TUNING_PIXELS)
        flows = [self._eval(image, compute_masks=False)[1] for image in images[:count]]
        niter = int(200 * self.model.diam_labels / self.model.diam_mean)

        def score(thresholds: dict) -> float:
            found = [dynamics.resize_and_compute_masks(*flow[1:3], **thresholds) for flow in flows]
            _, hits, false, missed = metrics.average_precision(labels[:count], found, [0.5, 0.7])
            return hits.sum() / (hits + false + missed).sum()

        choices = product(FLOW_THRESHOLDS, CELLPROB_THRESHOLDS)
        best = max(
            ({"flow_threshold": a, "cellprob_threshold": b, "niter": niter} for a, b in choices), key=score
        )
        return max(best, best | {"niter": LONG_CELL_ITERATIONS}, key=score)

    def segment(self, image: np.ndarray) -> np.ndarray:
        return self._eval(image, **json.loads((self.folder / "tune.json").read_text()))[0]

    def timings(self, image: np.ndarray, runs: int) -> dict:
        self.segment(image[:512, :512])
        found, network_s, run_net = [], [], models.run_net

        def timed_net(*arguments: object, **options: object) -> object:
            start = time.perf_counter()
            outputs = run_net(*arguments, **options)
            network_s.append(time.perf_counter() - start)
            return outputs

        models.run_net = timed_net
        # It is slow enough for one run to be steady.
        seconds = median_seconds(lambda: found.append(self.segment(image)), 1)
        objects = int(np.count_nonzero(np.unique(found[0])))
        return {"objects": objects, "seconds": seconds, "network_seconds": sum(network_s)}

    def _eval(self, image: np.ndarray, **options: object) -> tuple:
        return self.model.eval(image, channels=GREY, diameter=self.model.diam_labels, **options)


if __name__ == "__main__":
    main(Cellpose)
