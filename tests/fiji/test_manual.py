"""The examples of docs/fiji.md and docs/pyimagej.md, as they stand on the pages."""

import re
import shutil
from pathlib import Path

import pytest

import unet_fiji_bridge as bridge
from tests.fiji import driver
from tests.test_docs import ROOT, command_lines, python_in, text_of
from unet_fiji_bridge.cli import main

FIJI_PAGE, PYIMAGEJ_PAGE = ROOT / "docs/fiji.md", ROOT / "docs/pyimagej.md"


@pytest.fixture
def named_files(tmp_path, pictures, nuclei_model, monkeypatch):
    """A working folder with the files that the examples name. Gives the number of nuclei in cells.tif."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(pictures / "annotated", "annotated")
    shutil.copy(pictures / "plain.tif", "cells.tif")
    for name in ("model.h5", "my model.h5"):
        shutil.copy(nuclei_model, name)
    return len(bridge.segment("cells.tif", model=nuclei_model).rois)


def test_both_ways_to_install(monkeypatch):
    monkeypatch.delenv("FIJI_HOME", raising=False)
    monkeypatch.setattr("unet_fiji_bridge.fiji.locations._IN_SYSTEM", ())
    folders = [Path.home() / "Fiji/plugins", Path.home() / "apps/Fiji/plugins"]
    for words, plugins in zip(command_lines(FIJI_PAGE), folders, strict=True):
        plugins.mkdir(parents=True)
        assert main(words) == 0
        assert (plugins / "U-Net Bridge/UNet_Segment.ijm").is_file()


def test_the_macro(imagej_folder, named_files, tmp_path):
    (code,) = re.findall(r"```ijm\n(.*?)```", text_of(FIJI_PAGE), re.DOTALL)
    code = code.replace("/data/", f"{tmp_path.as_posix()}/").replace("minutes=5", "steps=2")
    with driver.driven("batch", imagej_folder) as call:
        assert call(driver.macro, code + 'return "" + isOpen("cells.labels.tif");') == ("1", [])
    assert bridge.load_model("my model.h5").class_names == ("nucleus",)


def printed_by(code):
    printed = []
    exec(code, {"print": lambda value: printed.append(int(value))})
    return printed


@pytest.mark.gateway
def test_the_pyimagej_script(fiji_folder, named_files):
    code = python_in(PYIMAGEJ_PAGE).replace("/opt/Fiji", fiji_folder.as_posix())
    with driver.driven("script", fiji_folder) as call:
        assert call(printed_by, code) == [named_files]
    assert len(Path("cells.csv").read_text().splitlines()) == named_files + 1


def test_the_pyimagej_script_as_far_as_plain_imagej_goes(ij, named_files):
    """CI has no Fiji. Plain ImageJ stands in for the gateway, and has no menu."""
    code = python_in(PYIMAGEJ_PAGE).partition("fiji.run_command")[0].replace('fiji.start("/opt/Fiji")', "ij")
    exec(code.replace('"cells.', f'"{Path.cwd().as_posix()}/cells.'), {"ij": ij})
    assert len(Path("cells.csv").read_text().splitlines()) == named_files + 1
