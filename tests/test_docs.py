import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import unet_fiji_bridge as bridge
from tests import assays
from tests.drawn import annotated, dots, picture
from unet_fiji_bridge.cli import app, main
from unet_fiji_bridge.synthetic import nuclei

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]
DATA = ROOT / "tests" / "data"
RUN_IN_FULL = [
    "README.md",
    *(f"docs/{topic}.md" for topic in ("annotating", "blobs", "classic", "command-line")),
    *(f"docs/{topic}.md" for topic in ("evaluation", "freiburg", "training", "wound-healing")),
    *(f"docs/{topic}.md" for topic in ("export", "general-model")),
]
"""The other pages' examples need Fiji, or another computer."""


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


@pytest.fixture
def named_files(tmp_path, monkeypatch):
    """A working folder with the files that the examples name, all tiny."""
    monkeypatch.chdir(tmp_path)
    image, labels = nuclei(np.random.default_rng(0), (64, 64), 6)
    for folder in ("images", "plate1", "plate2"):
        picture(tmp_path / folder / "a.tif", image)
    for path in ("cells.tif", "annotated/a.tif", "test/a.tif", "new/a.tif", "anna/a.tif", "ben/a.tif"):
        bridge.embed(image, labels, path)
    annotated(tmp_path / "clicked/a.tif", [dots("spot", (5, 5), (20, 12))])
    for hour, width_px in enumerate((80, 60)):
        scratch = assays.strip(width_px, shape=(80, 160))
        picture(tmp_path / f"well_A1/t{hour}.tif", assays.photograph(scratch))
    bridge.wound("well_A1/t1.tif", "corrected")
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copy(DATA / "format-1/objects.h5", "model.h5")
    shutil.copy(DATA / "freiburg/tiny2d.modeldef.h5", "net.modeldef.h5")
    bridge.export(DATA / "format-1/classic.h5", "cells.modeldef.h5", format="freiburg")
    bridge.segment("images", "results", model="model.h5")
    return {"image": image, "labels": labels, "other_labels": labels}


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
