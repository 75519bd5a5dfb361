"""What the peers' drivers share. It runs in a peer's own environment, so it needs only numpy and tifffile."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tifffile

WARM_UP_SHARE, DECAY_SHARE = 0.05, 0.2
HELD_OUT_SHARE, MOST_HELD_OUT = 0.15, 24


class Budget:
    """Processor seconds, counted from the end of the first step, so that compiling is free."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.steps, self._start = seconds, 0, None

    def step(self) -> float:
        """Count a step, and return the share of the budget that is spent."""
        self._start = self._start or time.process_time()
        self.steps += 1
        return (time.process_time() - self._start) / self.seconds


def decay(spent: float, halvings: int) -> float:
    """The learning rate's factor: level at first, and then halved so many times."""
    return 0.5 ** (halvings * max(0.0, 1 - (1 - spent) / DECAY_SHARE))


def median_seconds(work: Callable[[], object], runs: int) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def _split(data: Path) -> tuple[tuple[list, list], tuple[list, list]]:
    """Images and labels to train on, and those held out for choosing thresholds."""
    with np.load(data / "train-images.npz") as images, np.load(data / "train-labels.npz") as labels:
        names = np.random.default_rng(0).permutation(images.files)
        cut = min(MOST_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(names))))
        return tuple(
            ([images[name] for name in part], [labels[name].astype(np.int32) for name in part])
            for part in (names[cut:], names[:cut])
        )


def main(peer: type) -> None:
    """`peer(folder)` has `train`, `tune`, `segment` and `timings`, and keeps its model in the folder."""
    parser = argparse.ArgumentParser()
    parser.add_argument("task", choices=["train", "tune", "predict", "time"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("data", type=Path, help="the folder of arrays, or the image to time")
    parser.add_argument("amount", type=float, nargs="?", help="seconds to train, or runs to time")
    given = parser.parse_args()
    tool, facts = peer(given.folder), {}
    if given.task == "train":
        budget = Budget(given.amount)
        facts = tool.train(*_split(given.data), budget) | {"steps": budget.steps}
    elif given.task == "tune":
        facts = tool.tune(*_split(given.data)[1])
    elif given.task == "predict":
        (given.folder / "predicted").mkdir(exist_ok=True)
        with np.load(given.data / "test-images.npz") as images:
            for name, image in images.items():
                tifffile.imwrite(given.folder / "predicted" / f"{name}.tif", tool.segment(image))
    else:
        facts = tool.timings(tifffile.imread(given.data), int(given.amount))
    (given.folder / f"{given.task}.json").write_text(json.dumps(facts))
