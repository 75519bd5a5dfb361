"""StarDist for `peers.py`, with its default configuration and the advice of its training example."""

from functools import cached_property
from pathlib import Path

import keras
import numpy as np
from csbdeep.utils import normalize
from peer_driver import Budget, decay, main, median_seconds
from stardist import calculate_extents, fill_label_holes
from stardist.models import Config2D, StarDist2D

GRIDS = (2, 4, 8)
HALVINGS = 4
RANDOM = np.random.default_rng(0)


class WithinBudget(keras.callbacks.Callback):
    """Stands in for halving the rate on a plateau, which waits longer than any budget here."""

    def __init__(self, budget: Budget, rate: float) -> None:
        super().__init__()
        self.budget, self.rate = budget, rate

    def on_train_batch_end(self, batch: int, logs: object = None) -> None:
        spent = self.budget.step()
        self.model.optimizer.learning_rate = self.rate * decay(spent, HALVINGS)
        self.model.stop_training = spent >= 1


def normalized(image: np.ndarray) -> np.ndarray:
    return normalize(image, 1, 99.8)


def augmented(image: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Quarter turns, a flip, gain, offset and noise."""
    turns, step = RANDOM.integers(4), RANDOM.choice([-1, 1])
    image, labels = (np.rot90(plane[::step], turns) for plane in (image, labels))
    noise = RANDOM.normal(RANDOM.uniform(-0.2, 0.2), RANDOM.uniform(0, 0.02), image.shape)
    return (image * RANDOM.uniform(0.6, 2) + noise).astype(np.float32), labels


def prepared(images: list, labels: list) -> tuple[list, list]:
    return [normalized(image) for image in images], [fill_label_holes(plane) for plane in labels]


class StarDist:
    def __init__(self, folder: Path) -> None:
        self.place = {"name": "model", "basedir": str(folder)}

    @cached_property
    def model(self) -> StarDist2D:
        return StarDist2D(None, **self.place)

    def train(self, training: tuple, held_out: tuple, budget: Budget) -> dict:
        keras.utils.set_random_seed(0)
        extent_px = calculate_extents(training[1], np.median)
        for grid in GRIDS:
            config = Config2D(
                grid=(grid, grid), train_tensorboard=False, train_reduce_lr=None, train_checkpoint=None
            )
            view_px = StarDist2D(config, basedir=None)._axes_tile_overlap("YX")
            if np.all(extent_px <= view_px):
                break
        model = StarDist2D(config, **self.place)
        model.prepare_for_training()
        model.callbacks = [WithinBudget(budget, config.train_learning_rate)]
        # In one long epoch, none of the budget goes to validation.
        model.train(
            *prepared(*training), prepared(*held_out), augmenter=augmented, epochs=1, steps_per_epoch=10**6
        )
        return {"grid": grid, "object_px": int(max(extent_px)), "view_px": int(min(view_px))}

    def tune(self, images: list, labels: list) -> dict:
        chosen = self.model.optimize_thresholds(*prepared(images, labels))
        return {name: round(float(value), 3) for name, value in chosen.items()}

    def segment(self, image: np.ndarray) -> np.ndarray:
        return self.model.predict_instances(normalized(image))[0]

    def timings(self, image: np.ndarray, runs: int) -> dict:
        objects = np.count_nonzero(np.unique(self.segment(image)))
        return {
            "objects": int(objects),
            "seconds": median_seconds(lambda: self.segment(image), runs),
            "network_seconds": median_seconds(lambda: self.model.predict(normalized(image)), runs),
        }


if __name__ == "__main__":
    main(StarDist)
