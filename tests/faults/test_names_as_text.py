"""What users call things must never act as a formula, a command or a macro."""

import csv
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

import unet_fiji_bridge as bridge
from tests.faults.conditions import needs_linux


def cells_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("command", [bridge.segment, bridge.detect])
@pytest.mark.parametrize("name", ["=1+1", "+ve", "-ve", "@a", '=a,"b"\nc'])
def test_a_class_name_stays_one_cell_of_text(lab, command, name):
    command("cells.tif", "out", model=replace(bridge.load_model("fast.h5"), class_names=(name,)))
    assert {row["class"] for row in cells_of("out/cells.csv")} == {f"'{name}"}


def test_a_file_name_stays_text_in_the_wound_table(lab):
    bridge.wound(shutil.copy("scratch.tif", "=1+1.tif"), "out")
    assert cells_of("out/=1+1.wound.csv")[0]["image"] == "'=1+1.tif"


@needs_linux
def test_a_folder_name_stays_text_in_the_launcher_and_the_macro_that_is_shown(ij, tmp_path, capsys):
    launcher, _ = bridge.install_backend(tmp_path / 'a "b" \\n $c é')
    assert subprocess.run([launcher], capture_output=True, check=False).returncode == 0
    shown = next(line for line in capsys.readouterr().out.splitlines() if "caffe_unetBinary" in line)
    quoted = shown.partition('Binary", ')[2].removesuffix(");")
    assert str(ij.IJ.runMacro(f"return {quoted};")) == str(launcher)
