import re
import shlex
import shutil
import sys
from contextlib import chdir
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import distributed
import numpy as np
import pytest
import tifffile
import zarr

import unet_fiji_bridge as bridge
from tests import assays
from tests.drawn import annotated, dots, picture
from tests.large import shrink_limits
from tests.remote.server import script, serving
from unet_fiji_bridge.cli import app, main
from unet_fiji_bridge.synthetic import nuclei

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
DATA = ROOT / "tests" / "data"
IMAGE, LABELS = nuclei(np.random.default_rng(0), (64, 64), 6)
RUN_IN_FULL = [
    "README.md",
    *(f"docs/{topic}.md" for topic in ("annotating", "blobs", "classic", "command-line")),
    *(f"docs/{topic}.md" for topic in ("evaluation", "freiburg", "training", "wound-healing")),
    *(f"docs/{topic}.md" for topic in ("export", "general-model")),
]
"""The other pages' examples need Fiji, or have a test of their own here."""


def text_of(page):
    return page.read_text(encoding="utf-8")


def command_lines(page):
    lines = re.findall(r"^ *unet-fiji ((?:.*\\\n)*.*)", text_of(page), re.MULTILINE)
    return [shlex.split(line.replace("\\\n", " "), comments=True) for line in lines]


def python_in(page):
    return "".join(re.findall(r"```python\n(.*?)```", text_of(page), re.DOTALL))


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(python_in(ROOT / "docs/python.md"), names)
    assert names["scores"].segmentation[0.5].ap > 0.7
    assert (tmp_path / "results/nuclei.overlay.tif").exists()


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("originals")):
        make_named_files(folder)
    return folder


@pytest.fixture
def named_files(originals, tmp_path, monkeypatch):
    """A working folder with the files that the examples name, all tiny. Gives their Python names."""
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "lab"))
    return {"image": IMAGE, "labels": LABELS, "other_labels": LABELS}


def make_named_files(here):
    for folder in ("images", "plate1", "plate2"):
        picture(here / folder / "a.tif", IMAGE)
    for path in ("cells.tif", "annotated/a.tif", "test/a.tif", "new/a.tif", "anna/a.tif", "ben/a.tif"):
        bridge.embed(IMAGE, LABELS, path)
    annotated(here / "clicked/a.tif", [dots("spot", (5, 5), (20, 12))])
    for hour, width_px in enumerate((80, 60)):
        scratch = assays.strip(width_px, shape=(80, 160))
        picture(here / f"well_A1/t{hour}.tif", assays.photograph(scratch))
    bridge.wound("well_A1/t1.tif", "corrected")
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy(DATA / "format-1/objects.h5", "model.h5")
    shutil.copy(DATA / "freiburg/tiny2d.modeldef.h5", "net.modeldef.h5")
    bridge.export(DATA / "format-1/classic.h5", "cells.modeldef.h5", format="freiburg")
    bridge.segment("images", "results", model="model.h5")


def briefly(words):
    """A training takes one step, of a small network."""
    if words[0] != "train" or "multicellseg" in words:
        return words
    brief = {"--minutes": None, "--steps": "1"}
    if "classic" in words:
        brief |= {"--levels": "1", "--width": "2", "--tile-size": "20"}
    kept = [word for before, word in pairwise(["", *words]) if not {before, word} & brief.keys()]
    return [*kept, *(f"{option}={value}" for option, value in brief.items() if value)]


@pytest.mark.parametrize("name", RUN_IN_FULL)
def test_the_examples_of_a_page_run_in_their_order(named_files, name):
    page = ROOT / name
    for words in command_lines(page):
        if not words[0].startswith("install-"):
            assert main(briefly(words)) == 0, words
    exec(python_in(page), named_files)


def run_with(page, stand_ins):
    """The page's command lines, with each word that names another computer's part replaced."""
    for words in command_lines(page):
        assert main(briefly([stand_ins.get(word, word) for word in words])) == 0, words


def test_the_remote_examples_run_on_a_local_server(named_files, tmp_path):
    page = ROOT / "docs/remote.md"
    (tmp_path / "ssh").mkdir()
    shutil.rmtree("results")
    with serving(tmp_path / "ssh") as server:
        (installed := server.folder / "home/envs/unet/bin").mkdir(parents=True)
        shutil.copy(server.folder / "bin/unet-fiji", installed)
        (preparation,) = re.findall(r"```sh\n(.*?)```", text_of(page), re.DOTALL)
        wrapper = script(
            tmp_path / "wrapper", preparation.replace("/scratch/$USER", str(tmp_path / "scratch"))
        )
        stand_ins = {"me@gpu-server": "gpu", "gpu-server": "gpu", "cuda:1": "cpu"}
        run_with(page, stand_ins | {"~/envs/unet/bin/unet-fiji": str(wrapper)})
    assert {path.name for path in Path().glob("model.earlier-*")} == {
        "model.earlier-1.h5",
        "model.earlier-2.h5",
    }
    assert Path("results/a.overlay.tif").exists()
    assert (tmp_path / "scratch/unet-fiji-bridge").is_dir()


class ClusterOfThreads(distributed.LocalCluster):
    """Stands in for other machines. `test_cluster.py` has workers in processes of their own."""

    def __init__(self, n_workers=1, **_):
        local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
        super().__init__(n_workers=n_workers, threads_per_worker=1, processes=False, **local)

    def scale(self, n=1, jobs=None):
        return super().scale(n)


def test_the_large_image_examples_run_on_a_local_cluster(tmp_path, monkeypatch):
    page, slide = ROOT / "docs/large-images.md", np.tile(IMAGE, (4, 4))
    monkeypatch.chdir(tmp_path)
    shrink_limits(monkeypatch)
    tifffile.imwrite("slide.ome.tif", slide)
    zarr.create_array("embryo.ome.zarr", data=np.stack([IMAGE] * 12))
    picture(tmp_path / "plate/a.tif", IMAGE)
    picture(tmp_path / "slides/b.tif", slide)
    shutil.copy(DATA / "format-1/objects.h5", "nuclei.h5")
    shutil.copy(DATA / "format-1/volume.h5", "nuclei-3d.h5")
    monkeypatch.setattr(distributed, "LocalCluster", ClusterOfThreads)
    monkeypatch.setitem(sys.modules, "dask_jobqueue", SimpleNamespace(SLURMCluster=ClusterOfThreads))

    with ClusterOfThreads() as cluster:
        run_with(page, {"tcp://node1:8786": cluster.scheduler_address, "cuda:0,cuda:1": "cpu,cpu"})
    exec(python_in(page).replace("/scratch/me/", ""), {})
    labels = {path.name for path in Path("results").glob("*.labels.*")}
    assert labels == {"slide.ome.labels.tif", "embryo.ome.labels.zarr", "a.labels.tif", "b.labels.tif"}


@pytest.mark.parametrize("words", [words for page in PAGES for words in command_lines(page)], ids=" ".join)
def test_the_program_understands_each_command_line_shown(words):
    command, _, _ = app.parse_args(words, exit_on_error=False)
    assert command.__name__ == words[0].replace("-", "_")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
