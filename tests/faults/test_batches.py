"""One bad file among good ones, through the program."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

from tests.faults.conditions import needs_linux
from unet_fiji_bridge.cli import main


def segmented(*names):
    return main(["segment", *map(str, names), "--model", "fast.h5", "-o", "out"])


@pytest.mark.parametrize(
    "write",
    [
        Path.touch,
        lambda path: path.write_bytes(Path("cells.tif").read_bytes()[:3000]),
        lambda path: tifffile.imwrite(path, np.zeros((2, 9, 9), "u1"), imagej=True, metadata={"axes": "CYX"}),
        lambda path: tifffile.imwrite(path, np.zeros((9, 9), np.complex64)),
    ],
    ids=["empty", "cut short", "two channels", "complex"],
)
def test_the_others_are_done_and_the_status_tells(lab, capsys, write):
    write(Path("bad.tif"))
    assert segmented("bad.tif", "cells.tif") == 1
    assert "bad.tif" in capsys.readouterr().err
    assert {path.name.partition(".")[0] for path in Path("out").glob("[!.]*")} == {"cells"}


@needs_linux
def test_a_name_in_another_encoding_is_no_obstacle(lab):
    stem = os.fsdecode("Größe".encode("latin-1"))
    assert segmented(shutil.copy("cells.tif", f"{stem}.tif")) == 0
    assert Path(f"out/{stem}.csv").exists()
    assert main(["wound", shutil.copy("scratch.tif", f"{stem}2.tif"), "-o", "out"]) == 0
    assert "Gr??e2.tif" in Path(f"out/{stem}2.wound.csv").read_text()
