"""This project, StarDist and Cellpose 3 on the same data and cores.

    python benchmarks/peers.py accuracy FOLDER DATA_SET... --stardist ENVIRONMENT --cellpose ENVIRONMENT
    python benchmarks/peers.py speed FOLDER --stardist ENVIRONMENT --cellpose ENVIRONMENT

Each peer has a virtual environment of its own: `pip install tensorflow-cpu stardist` in one, and
`pip install cellpose==3.1.1.2` in the other. UNET_FIJI_DATA names the public data.

`accuracy` trains from scratch and scores the test split with `evaluate --against`. We get --minutes on the
clock. A peer gets minutes x cores of processor time on one thread, which is no less work, and chooses its
thresholds on held-out training images outside that budget. FOLDER keeps every finished stage, so the tools
can be run one at a time: delete a tool's folder there to run it again.

`speed` times a mosaic of nuclei. Decoding takes longer the more is found, so the peers use weights that
were trained on dsb2018 for --minutes. Their networks are also timed alone, which needs no good weights.
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import accuracy
import cases
import imageio.v3 as imageio
import numpy as np
import tifffile
from peer_driver import median_seconds

import unet_fiji_bridge as bridge
from unet_fiji_bridge.files import replacing

PEERS = ("stardist", "cellpose")
THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)
# Without AVX-512, TensorFlow leaves oneDNN off, and then takes half as long again to train. With it
# on there, StarDist's prediction takes minutes for one image, so that is left to TensorFlow's own choice.
ONE_DNN = {"TF_ENABLE_ONEDNN_OPTS": "1"}
PIECE_PX, NUCLEI_PER_PIECE = 256, 2000 / 64


def split_of(data_set: str, split: str) -> Path:
    return cases.images_of(data_set, split)[0].parent.parent


def arrays_of(data_set: str, folder: Path) -> Path:
    """A folder with the data as the drivers read it. They never see the test labels."""
    for split, kind in (("train", "images"), ("train", "labels"), ("test", "images")):
        if not (path := folder / data_set / f"{split}-{kind}.npz").exists():
            files = sorted((split_of(data_set, split) / kind).iterdir())
            with replacing(path) as partial, partial.open("wb") as stream:
                np.savez(stream, **{file.stem: imageio.imread(file) for file in files})
    return folder / data_set


def home_of(tool: str, data_set: str, given: argparse.Namespace) -> Path:
    return given.folder / data_set / f"{tool}-{given.minutes:g}min-{given.cores}cores"


def drive(peer: str, task: str, home: Path, given: argparse.Namespace, *arguments: object) -> dict:
    """Run a task in the peer's environment, unless it is done, and return what it reported."""
    report = home / f"{task}.json"
    if task == "time" or not report.exists():
        if not (environment := getattr(given, peer)):
            raise SystemExit(f"Name the environment of {peer} with --{peer}, or leave it out of --tools.")
        home.mkdir(parents=True, exist_ok=True)
        settings = {} if task == "time" else dict.fromkeys(THREAD_SETTINGS, "1")
        settings |= ONE_DNN if task == "train" else {}
        command = [environment / "bin/python", Path(__file__).with_name(f"peer_{peer}.py"), task, home]
        subprocess.run([*command, *map(str, arguments)], env=os.environ | settings, check=True)
    return json.loads(report.read_text())


def train_peer(peer: str, data_set: str, given: argparse.Namespace) -> dict:
    home, data = home_of(peer, data_set, given), arrays_of(data_set, given.folder)
    facts = drive(peer, "train", home, given, data, 60 * given.minutes * given.cores)
    return facts | drive(peer, "tune", home, given, data)


def accuracy_row(tool: str, data_set: str, given: argparse.Namespace) -> str:
    home, test = home_of(tool, data_set, given), split_of(data_set, "test")
    scores, model, facts = home / "scores.json", home / "model.h5", {}
    if tool in PEERS:
        facts = train_peer(tool, data_set, given)
        drive(tool, "predict", home, given, arrays_of(data_set, given.folder))
    elif not scores.exists():
        if not model.exists():
            training = split_of(data_set, "train")
            accuracy.unet_fiji("train", training, "-o", model, "--minutes", given.minutes, "--device", "cpu")
        accuracy.unet_fiji("segment", test / "images", "--model", model, "-o", home / "predicted")
    if not scores.exists():
        accuracy.unet_fiji("evaluate", test, "--against", home / "predicted", "--json", scores)
    found = json.loads(scores.read_text())["segmentation"]
    notes = ", ".join(f"{name} {value}" for name, value in facts.items())
    return f"| {data_set} | {tool} | {found['0.5']['ap']:.3f} | {found['0.7']['ap']:.3f} | {notes} |"


def compare_accuracy(given: argparse.Namespace) -> None:
    rows = [accuracy_row(tool, data_set, given) for data_set in given.data_sets for tool in given.tools]
    print(f"\nFrom scratch, {given.minutes:g} minutes on {given.cores} cores\n")
    print("| Data | Tool | AP 0.5 | AP 0.7 | Notes |", "|---|---|---|---|---|", *rows, sep="\n")


def mosaic(side_px: int) -> tuple[np.ndarray, int, float]:
    """Training images of nuclei side by side, the number of nuclei, and their median diameter."""
    pieces = []
    for path in cases.images_of("dsb2018", "train"):
        image, labels = (imageio.imread(path.parents[1] / kind / path.name) for kind in ("images", "labels"))
        if min(image.shape) >= PIECE_PX:
            areas = np.unique(labels[:PIECE_PX, :PIECE_PX], return_counts=True)[1][1:]
            pieces.append((image[:PIECE_PX, :PIECE_PX], areas))
    across = side_px // PIECE_PX
    chosen = sorted(pieces, key=lambda piece: abs(len(piece[1]) - NUCLEI_PER_PIECE))[: across**2]
    # One image has one exposure, and the tools normalise it as a whole.
    ranges = [np.percentile(image, (1, 99.8)) for image, _ in chosen]
    even = [np.interp(image, span, (100, 4000)) for (image, _), span in zip(chosen, ranges, strict=True)]
    image = np.block([even[row * across : (row + 1) * across] for row in range(across)]).astype(np.uint16)
    areas = np.concatenate([areas for _, areas in chosen])
    return image, len(areas), round(2 * float(np.sqrt(np.median(areas) / np.pi)), 1)


def our_timings(path: Path, diameter_px: float, given: argparse.Namespace) -> dict[str, dict]:
    image, timings, shared = tifffile.imread(path), {}, {"model": given.model, "device": "cpu"}
    ways = {
        "ours": lambda: bridge.segment(image, **shared).labels,
        f"ours, diameter={diameter_px}": lambda: bridge.segment(image, diameter=diameter_px, **shared).labels,
        "ours, file to ROIs and table": lambda: bridge.segment(
            path, output=tempfile.mkdtemp(dir=path.parent), **shared
        ),
    }
    with bridge.reporting_to(bridge.Reporter()):
        for title, work in ways.items():
            first = work()
            labels = (
                first
                if isinstance(first, np.ndarray)
                else tifffile.imread(*path.parent.glob("*/*.labels.tif"))
            )
            objects = np.count_nonzero(np.unique(labels))
            timings[title] = {"objects": objects, "seconds": median_seconds(work, given.runs)}
    return timings


def compare_speed(given: argparse.Namespace) -> None:
    image, count, diameter_px = mosaic(given.side)
    peers, timings = [tool for tool in given.tools if tool in PEERS], {}
    for peer in peers:
        train_peer(peer, "dsb2018", given)
    with tempfile.TemporaryDirectory() as scratch:
        tifffile.imwrite(path := Path(scratch, "mosaic.tif"), image)
        if "ours" in given.tools:
            timings |= our_timings(path, diameter_px, given)
        for peer in peers:
            timings[peer] = facts = drive(
                peer, "time", home_of(peer, "dsb2018", given), given, path, given.runs
            )
            if "network_seconds" in facts:
                timings[f"{peer}, network alone"] = {"objects": "", "seconds": facts["network_seconds"]}
    print(f"\n{len(image)} x {len(image)} pixels, {count} nuclei, warm, {os.cpu_count()} cores\n")
    print("| Tool | Objects | Seconds | Against the first |", "|---|---|---|---|", sep="\n")
    first = next(iter(timings.values()))["seconds"]
    for title, facts in timings.items():
        print(f"| {title} | {facts['objects']} | {facts['seconds']:.2f} | {facts['seconds'] / first:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for_accuracy, for_speed = commands.add_parser("accuracy"), commands.add_parser("speed")
    for command, run, minutes in ((for_accuracy, compare_accuracy, 10), (for_speed, compare_speed, 2)):
        command.set_defaults(run=run)
        command.add_argument("folder", type=Path, help="for the models, predictions and scores")
        command.add_argument("--tools", nargs="+", choices=("ours", *PEERS), default=("ours", *PEERS))
        command.add_argument("--minutes", type=float, default=minutes, help="of training")
        command.add_argument("--cores", type=int, default=os.cpu_count(), help="that the peers are owed")
        for peer in PEERS:
            command.add_argument(f"--{peer}", type=Path, metavar="ENVIRONMENT")
    for_accuracy.add_argument("data_sets", nargs="+", metavar="DATA_SET")
    for_speed.add_argument("--model", default="general", help="our model")
    for_speed.add_argument("--side", type=int, default=2048, help=f"a multiple of {PIECE_PX}")
    for_speed.add_argument("--runs", type=int, default=5, help="of which the median counts")
    given = parser.parse_args()
    given.run(given)


if __name__ == "__main__":
    main()
