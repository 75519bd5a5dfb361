"""Train and score through the command line: python benchmarks/accuracy.py FOLDER CASE... [-- TRAIN OPTIONS]

UNET_FIJI_DATA names the public data. With --validation, the last quarter of the training images stands in
for the test split: make every choice that way.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cases

Annotate = Callable[[list[Path], Path], None]


class Case(NamedTuple):
    data_set: str
    minutes: float
    training: Annotate = cases.as_given
    testing: Annotate = cases.as_given
    base: tuple[str, ...] = ()
    """Fine-tune a model that was trained for `BASE_MINUTES` on these data sets."""


BASE_MINUTES = 2
CASES = {
    "dsb2018": Case("dsb2018", 5),
    "dsb2018-imagej": Case("dsb2018", 5, cases.as_saved_by_imagej, cases.as_saved_by_imagej),
    "usiigaci": Case("usiigaci-phase", 5),
    "worms": Case("bbbc010-worms", 5),
    "3d": Case("bbbc050-3d", 10),
    "3d-8-slices": Case("bbbc050-3d", 10, cases.as_eight_slices),
    "points": Case("dsb2018", 5, cases.as_centres, cases.as_centres),
    "points-3d": Case("bbbc050-3d", 3, cases.as_centres, cases.as_centres),
    "ten-worms": Case("bbbc010-worms", 1, cases.as_ten_cells),
    "ten-worms-fine-tuned": Case("bbbc010-worms", 1, cases.as_ten_cells, base=("dsb2018", "usiigaci-phase")),
    "ten-cells": Case("usiigaci-phase", 1, cases.as_ten_cells),
    "ten-cells-fine-tuned": Case("usiigaci-phase", 1, cases.as_ten_cells, base=("dsb2018", "bbbc010-worms")),
}


def unet_fiji(*arguments: object) -> float:
    start = time.monotonic()
    subprocess.run([sys.executable, "-m", "unet_fiji_bridge", *map(str, arguments)], check=True)
    return time.monotonic() - start


def run(name: str, folder: Path, validation: bool, options: list[str]) -> str:
    case, home = CASES[name], folder / f"{name}{'-validation' * validation}"
    training = cases.images_of(case.data_set, "train")
    cut = len(training) * 3 // 4
    splits = (
        (training[:cut], training[cut:]) if validation else (training, cases.images_of(case.data_set, "test"))
    )
    if not home.exists():
        case.training(splits[0], home / "train")
        case.testing(splits[1], home / "test")
    if not {"--minutes", "--steps"} & set(options):
        options = [*options, "--minutes", str(case.minutes)]
    if case.base:
        base = folder / f"without-{case.data_set}.h5"
        if not base.exists():
            others = [cases.images_of(other, "train")[0].parent.parent for other in case.base]
            unet_fiji("train", *others, "-o", base, "--minutes", BASE_MINUTES)
        options = [*options, "--from", str(base)]

    seconds = unet_fiji("train", home / "train", "-o", home / "model.h5", *options)
    unet_fiji("evaluate", home / "test", "--model", home / "model.h5", "--json", home / "scores.json")
    if case.testing is cases.as_saved_by_imagej:
        unet_fiji("segment", home / "test", "--model", home / "model.h5", "-o", home / "results")
        print(cases.opened_by_imagej(home / "results"))
    scores = json.loads((home / "scores.json").read_text())
    if case.training is cases.as_centres:
        return f"{name}: {seconds:.0f} s, F1 within 5 px {scores['detection']['f1']:.3f}"
    half, strict = scores["segmentation"]["0.5"], scores["segmentation"]["0.7"]
    return f"{name}: {seconds:.0f} s, AP 0.5 {half['ap']:.3f}, AP 0.7 {strict['ap']:.3f}, F1 {half['f1']:.3f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the data, models and scores")
    parser.add_argument("cases", nargs="+", choices=CASES)
    parser.add_argument("--validation", action="store_true")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    given = parser.parse_args(sys.argv[1:split])
    lines = [run(name, given.folder, given.validation, sys.argv[split + 1 :]) for name in given.cases]
    print(*lines, sep="\n")
