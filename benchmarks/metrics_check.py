"""Compare our scores with stardist.matching's: python benchmarks/metrics_check.py PYTHON_WITH_STARDIST

Real labels from the folder named by UNET_FIJI_DATA are scored against spoilt copies of themselves. StarDist
is no dependency of ours, so it runs in an environment of its own (`pip install stardist` is enough).
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from unet_fiji_bridge import Reporter, evaluate, reporting_to
from unet_fiji_bridge.annotations.sources import read_examples
from unet_fiji_bridge.evaluation.scores import count_by_overlap

DATA_SETS = ("dsb2018", "usiigaci-phase", "bbbc010-worms", "bbbc050-3d")
# Below 0.5 an object can have several candidates, which puts the assignment to the test.
IOUS = (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9)
TOLERANCE = 1e-6  # StarDist's IoUs are float32

PEER = """
import json, sys
import numpy as np
from stardist.matching import matching_dataset

arrays = list(np.load(sys.argv[1]).values())
rows = matching_dataset(arrays[::2], arrays[1::2], thresh=json.loads(sys.argv[2]), show_progress=False)
names = "tp fp fn accuracy precision recall f1 mean_true_score".split()
print(json.dumps([[float(getattr(row, name)) for name in names] for row in rows]))
"""


def spoilt(labels: NDArray[np.int32], rng: np.random.Generator) -> NDArray[np.int32]:
    """With objects moved, lost, split, merged and invented."""
    copy = np.zeros_like(labels)
    spare = int(labels.max())
    for value, box in enumerate(ndimage.find_objects(labels), 1):
        if box is None:
            continue
        voxels = np.argwhere(labels[box] == value) + [part.start for part in box]
        fate = rng.choice(["kept", "lost", "split", "merged", "misplaced"], p=[0.6, 0.1, 0.1, 0.1, 0.1])
        reach = np.ptp(voxels, axis=0) * (1.0 if fate == "misplaced" else 0.08)
        voxels = (voxels + rng.normal(0, reach).round().astype(int)).clip(0, np.array(labels.shape) - 1)
        if fate != "lost":
            copy[*voxels.T] = max(value - (fate == "merged"), 1)
        if fate == "split":
            copy[*voxels[rng.integers(len(voxels)) :].T] = spare + value
    return copy


def stardists(python: str, pairs: Sequence[tuple[NDArray[np.int32], ...]]) -> NDArray[np.float64]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "labels.npz"
        np.savez(path, *(labels for pair in pairs for labels in pair))
        answer = subprocess.check_output([python, "-c", PEER, path, json.dumps(IOUS)], text=True)
    return np.array(json.loads(answer.splitlines()[-1]))


def check(folder: Path, python: str) -> bool:
    rng = np.random.default_rng(0)
    with reporting_to(Reporter()):
        examples = read_examples(folder)
        truths = [example.image.in_label_axes(example.labels.instances) for example in examples]
        copies = [spoilt(labels, rng) for labels in truths]
        evaluation = evaluate(list(examples), against=list(copies))
    counts = [count_by_overlap(evaluation.comparisons, None, iou) for iou in IOUS]
    ours = np.array([(*each, each.ap, each.precision, each.recall, each.f1) for each in counts])
    theirs = stardists(python, list(zip(truths, copies, strict=True)))
    half = IOUS.index(0.5)
    gap = max(np.abs(ours - theirs[:, :-1]).max(), abs(evaluation.overall.object_iou - theirs[half, -1]))
    print(
        f"{folder.parent.name:<15} {examples[0].labels.dims}D {len(examples):3} images, "
        f"TP, FP, FN at IoU 0.5: ours {tuple(counts[half])}, StarDist's {theirs[half, :3].astype(int)}; "
        f"largest difference in any score {gap:.1e}",
        flush=True,
    )
    return bool(gap < TOLERANCE)


def main() -> None:
    if len(sys.argv) != 2 or "UNET_FIJI_DATA" not in os.environ:
        raise SystemExit(__doc__)
    agreed = [check(Path(os.environ["UNET_FIJI_DATA"]) / name / "test", sys.argv[1]) for name in DATA_SETS]
    if not all(agreed):
        raise SystemExit("The scores differ.")


if __name__ == "__main__":
    main()
