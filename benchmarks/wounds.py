"""Wound segmentation on bbbc019-sn15, leaving one image out in turn: python benchmarks/wounds.py

The F-measures are per pixel over the whole image, false edge strips included, as the published ones are.
"""

import argparse
import csv
import os
import time
from pathlib import Path

import numpy as np

from unet_fiji_bridge import Reporter, reporting_to, segment, train
from unet_fiji_bridge.annotations.sources import read_examples
from unet_fiji_bridge.annotations.wounds import as_drawn
from unet_fiji_bridge.multicellseg.diagnosis import FMeasures, f_measures_of
from unet_fiji_bridge.values.labels import Example

REPEATS = 5


def left_out_scores(examples: list[Example], **options: object) -> list[FMeasures]:
    scores = []
    for left_out in examples:
        model = train([example for example in examples if example is not left_out], **options)
        found, cells = segment(left_out.image, model=model).labels, left_out.labels.instances[0, 0] > 0
        scores.append(f_measures_of(found == 0, ~cells, cells))
    return scores


def published_scores(table: Path) -> dict[str, list[FMeasures]]:
    scores: dict[str, list[FMeasures]] = {}
    with table.open(newline="") as file:
        for row in csv.DictReader(file):
            measures = FMeasures(float(row["f_measure_cells"]), float(row["f_measure_background"]))
            scores.setdefault(row["method"], []).append(measures)
    return scores


def print_row(name: str, scores: list[FMeasures]) -> None:
    cells, background = np.mean(scores, axis=0)
    print(f"{name:<40}{cells:>8.3f}{background:>12.3f}", flush=True)


def print_timings(examples: list[Example]) -> None:
    start = time.perf_counter()
    model = train(examples, method="multicellseg")
    print(f"Training on {len(examples)} images: {time.perf_counter() - start:.1f} s")
    for example in examples:
        seconds = []
        for _ in range(REPEATS):
            start = time.perf_counter()
            segment(example.image, model=model)
            seconds.append(time.perf_counter() - start)
        print(f"Segmenting {example.image.name}: {np.median(seconds):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data = os.environ.get("UNET_FIJI_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data, help="default: UNET_FIJI_DATA")
    parser.add_argument("--method", choices=("multicellseg", "fast"), default="multicellseg")
    parser.add_argument("--minutes", type=float, help="for each of the U-Net's three trainings")
    parser.add_argument("--steps", type=int, help="instead of --minutes")
    parser.add_argument("--seeds", type=int, default=1, help="repeat with so many seeds")
    parser.add_argument("--timings", action="store_true", help="time MultiCellSeg instead")
    arguments = parser.parse_args()
    folder = arguments.data / "bbbc019-sn15"
    options = {"method": arguments.method, "minutes": arguments.minutes, "steps": arguments.steps}

    with reporting_to(Reporter()):
        examples = as_drawn(read_examples(folder), "cells")
        if arguments.timings:
            print_timings(examples)
            return
        print(f"{'F-measure':<40}{'cells':>8}{'background':>12}")
        for name, scores in published_scores(folder / "reference" / "scores.csv").items():
            print_row(f"{name}, published masks", scores)
        for seed in range(arguments.seeds):
            scores = left_out_scores(examples, seed=seed, **options)
            print_row(f"{arguments.method}, seed {seed}", scores)
            for example, each in zip(examples, scores, strict=True):
                print_row(f"  {example.image.name}", [each])


if __name__ == "__main__":
    main()
