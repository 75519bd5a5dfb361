"""Time every feature through every front end, on a small input and on one ten times larger.

    python benchmarks/features.py FOLDER

It needs Linux, Xvfb and an ImageJ as the tests do, and the public data that UNET_FIJI_DATA names. FOLDER
keeps the inputs and two briefly trained models for the next run.

The command line starts cold, and goes from file to files. The others are warm. Python also goes from file to
files, and a macro and pyimagej from an open image to its overlay and table. Memory is the peak of the whole
process during the call, with what a warm one has kept from earlier calls. For a macro it is that of ImageJ
and the worker together.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from jpype import JClass

import unet_fiji_bridge as bridge
from unet_fiji_bridge.fiji.worker import running_workers, stop_workers

sys.path.append(str(Path(__file__).parents[1]))
from tests.fiji import driver

UNET_FIJI = (sys.executable, "-m", "unet_fiji_bridge")
COLD_RUNS = 3
MENU_COMMANDS = {
    "segment": "UNet Segment",
    "detect": "UNet Detect",
    "wound": "UNet Wound Area",
    "train": "UNet Train",
    "evaluate": "UNet Evaluate",
}


class Job(NamedTuple):
    command: str
    source: Path
    options: dict
    output_name: str | None = "results"

    def with_output(self) -> dict:
        """Its options, with a new place to write."""
        if not self.output_name:
            return self.options
        return {
            **self.options,
            "output": Path(tempfile.mkdtemp(dir=os.environ["XDG_CACHE_HOME"]), self.output_name),
        }


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


FrontEnd = Callable[[Job], Cost | None]
"""None where it does not offer the command."""


def jobs(folder: Path, times: int) -> dict[str, Job]:
    """The names say what the small input is."""
    at = folder / f"{times}x"
    return {
        "2D, 512 x 512": Job("segment", at / "plane.tif", {"model": "general"}),
        "3D, 51 x 112 x 112": Job("segment", at / "volume.tif", {"model": folder / "volume.h5"}),
        "Time series, 4 x 256 x 256": Job("segment", at / "series.tif", {"model": "general"}),
        "Detection, 512 x 512": Job("detect", at / "plane.tif", {"model": folder / "points.h5"}),
        "Wound, 1024 x 1024": Job("wound", at / "wound.tif", {}),
        "Training, 10 steps on 5 images": Job("train", at / "annotated", {"steps": 10}, "model.h5"),
        "Evaluation, 5 images": Job("evaluate", at / "annotated", {"model": "general"}, None),
        "Export, a classic model": Job("export", at / "classic.h5", {"format": "bioimageio"}),
    }


def cold(*command: object) -> Cost:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as said:
        process = subprocess.Popen(list(map(str, command)), stdout=said, stderr=said)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            said.seek(0)
            raise RuntimeError(said.read())
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)


def warm(work: Callable[[], object], other_processes: Callable[[], list[int]] = list) -> Cost:
    for process in ("self", *other_processes()):
        Path(f"/proc/{process}/clear_refs").write_text("5")  # Resets the peak.
    start = time.perf_counter()
    work()
    seconds = time.perf_counter() - start
    status = "".join(Path(f"/proc/{process}/status").read_text() for process in ("self", *other_processes()))
    return Cost(seconds, sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status))) / 1024)


def by_command_line(job: Job) -> Cost:
    return cold(*UNET_FIJI, job.command, job.source, *(f"--{k}={v}" for k, v in job.with_output().items()))


def by_python(job: Job) -> Cost:
    with bridge.reporting_to(bridge.Reporter()):
        return warm(partial(getattr(bridge, job.command), job.source, **job.with_output()))


def by_macro(job: Job) -> Cost | None:
    if job.command not in MENU_COMMANDS:
        return None
    driver.reset()
    if on_folder := job.source.is_dir():
        options = {"data": job.source, **job.with_output()}
    else:
        options = job.options | ({} if job.command == "wound" else {"results": True})
        driver.macro(driver.opening(job.source))
    code = driver.run(MENU_COMMANDS[job.command], " ".join(f"{k}=[{v}]" for k, v in options.items()) or " ")
    # Unlike `driver.macro`, this does not poll for message boxes while the clock runs.
    cost = warm(lambda: driver.start_macro(code).join(), running_workers)
    assert on_folder or driver.image().getOverlay(), f"{code} found nothing"
    return cost


def by_pyimagej(job: Job) -> Cost | None:
    from unet_fiji_bridge import fiji

    if job.command not in fiji.__all__:
        return None
    opened = lambda path: JClass("ij.IJ").openImage(str(path))  # noqa: E731
    if job.source.is_dir():
        images = sorted((job.source / "images").iterdir())
        source = [(opened(path), opened(job.source / "labels" / path.name)) for path in images]
    else:
        source = opened(job.source)
    with bridge.reporting_to(bridge.Reporter()):
        return warm(partial(getattr(fiji, job.command), source, **job.options))


@contextmanager
def new_python() -> Iterator[Callable]:
    """This process stays small, since a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


def write_inputs(folder: Path, sizes: tuple[int, ...]) -> None:
    import feature_inputs

    feature_inputs.write_all(folder, sizes)


def column(run: FrontEnd, features: list[list[Job]], warm_up: bool = True) -> list[Cost | None]:
    costs = []
    for sizes in features:
        if warm_up:
            run(sizes[0])
        costs += map(run, sizes)
        print(sizes[0].command, sizes[0].source.name, *costs[-len(sizes) :], sep="; ", file=sys.stderr)
    return costs


def cold_starts(plane: Job, annotated: Path) -> dict[str, Cost]:
    ways = {
        "`--help`": partial(cold, *UNET_FIJI, "--help"),
        "`inspect`": partial(cold, *UNET_FIJI, "inspect", annotated),
        "`import torch`": partial(cold, sys.executable, "-c", "import torch"),
        "`segment`, 512 x 512": partial(by_command_line, plane),
    }
    return {name: statistics.median_low(run() for _ in range(COLD_RUNS)) for name, run in ways.items()}


def print_table(header: list[str], rows: list[list[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join("" if cell is None else str(cell) for cell in row), "|")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("--times", type=int, default=10, choices=range(2, 17), metavar="2..16", help="larger")
    parser.add_argument("--only", nargs="+", default=[""], help="the features whose names start so")
    parser.add_argument("--fiji", type=Path, help="use this Fiji and its commands, under a pyimagej gateway")
    given = parser.parse_args()
    sizes = (1, given.times)
    by_size = [jobs(given.folder, times) for times in sizes]
    names = [name for name in by_size[0] if name.startswith(tuple(given.only))]
    features, plane = [[each[name] for each in by_size] for name in names], next(iter(by_size[0].values()))
    with new_python() as call:
        call(write_inputs, given.folder, sizes)

    with tempfile.TemporaryDirectory() as scratch, bridge.reporting_to(bridge.Reporter()):
        os.environ["XDG_CACHE_HOME"] = scratch
        starts = cold_starts(plane, min((given.folder / "centres").iterdir()))
        columns = {"Command line": column(by_command_line, features, warm_up=False)}
        with new_python() as call:
            columns["Python"] = column(partial(call, by_python), features)
        Path(scratch, "plugins").mkdir()
        bridge.install_fiji(scratch)
        with driver.driven("gateway" if given.fiji else "desktop", given.fiji or scratch) as call:
            try:
                starts["The first macro call, 512 x 512"] = call(by_macro, plane)
                columns["Macro"] = column(partial(call, by_macro), features)
            finally:
                stop_workers()
        with driver.driven("gateway" if given.fiji else "batch", given.fiji or scratch) as call:
            columns["pyimagej"] = column(partial(call, by_pyimagej), features)

    titles = [title for name in names for title in (name, f"The same, {given.times} times larger")]
    print_table(["Feature", *columns], list(zip(titles, *columns.values(), strict=True)))
    print_table(["Cold start", "Time and memory"], list(starts.items()))


if __name__ == "__main__":
    main()
