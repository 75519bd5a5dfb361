"""Each limit refuses before it takes memory, and docs/limits.md states it."""

import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile

import unet_fiji_bridge as bridge
from tests.drawn import annotated, box
from tests.faults.conditions import memory_left, needs_linux
from unet_fiji_bridge import hdf5
from unet_fiji_bridge.freiburg import graph, prototxt
from unet_fiji_bridge.imagej import roi_files, roi_records
from unet_fiji_bridge.imagej.roi_records import encode_roi
from unet_fiji_bridge.values import labels, scaling

pytestmark = needs_linux


def refusal(command, *arguments, **options):
    with memory_left(2**30), pytest.raises(bridge.InputError) as raised:
        command(*arguments, **options)
    return str(raised.value)


@pytest.mark.parametrize("annotations", ["a.roi", "a.csv", "labels.tif"])
def test_an_image_too_large_to_label(lab, annotations):
    """The file is sparse, and takes no room on the disk."""
    tifffile.imwrite("slide.tif", shape=(70_000, 70_000), dtype=np.uint8, bigtiff=True)
    Path("a.roi").write_bytes(encode_roi(box("cell")))
    Path("a.csv").write_text("x,y\n1,1")
    assert "slide.tif has 4,900,000,000 pixels" in refusal(bridge.inspect, "slide.tif", rois=annotations)


def test_too_many_rois_in_a_zip(lab):
    with zipfile.ZipFile("many.zip", "w") as archive:
        archive.writestr("a.roi", encode_roi(box()))
    content = Path("many.zip").read_bytes()
    start, end, count = content.index(b"PK\1\2"), content.index(b"PK\5\6"), 2_000_001
    listing = content[start:end] * count
    last = struct.pack("<4s4xHHII2x", b"PK\5\6", 0xFFFF, 0xFFFF, len(listing), start)
    Path("many.zip").write_bytes(content[:start] + listing + last)
    assert "many.zip holds 2,000,001 ROIs" in refusal(bridge.inspect, "cells.tif", rois="many.zip")


def test_too_many_rois_in_an_overlay(lab):
    count = 2_000_001
    data = struct.pack("<4s4sI", b"JIJI", b"revo", count) + b"Iout" * count
    sizes = struct.pack("<I", 12) + struct.pack("<I", 4) * count
    tags = [(50839, "B", len(data), data, True), (50838, "I", count + 1, sizes, True)]
    tifffile.imwrite("many.tif", np.zeros((9, 9), np.uint8), imagej=True, byteorder="<", extratags=tags)
    assert "many.tif holds 2,000,001 ROIs" in refusal(bridge.inspect, "many.tif")


def test_a_zip_that_claims_gigabytes(lab):
    with zipfile.ZipFile("large.zip", "w") as archive:
        archive.writestr("a.roi", encode_roi(box()))
        archive.getinfo("a.roi").file_size = 3 * 2**30
    assert "3.0 GB of ROIs" in refusal(bridge.inspect, "cells.tif", rois="large.zip")


def test_a_roi_far_larger_than_its_image_is_no_problem(lab):
    with memory_left(2**30):
        assert bridge.rasterize(annotated(lab / "a.tif", [box("cell", -1e8, -1e8, 9e8, 9e8)])).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("layer {" * 50_000 + "}" * 50_000, "nested more than 16 deep"), (" " * 2**21, "characters")],
    ids=["deep", "long"],
)
def test_an_absurd_prototxt(lab, text, cause):
    bridge.segment("cells.tif", model="classic.h5")  # Loading torch takes memory too.
    Path("net.prototxt").write_text(text)
    assert cause in refusal(bridge.train, "annotated.tif", network="net.prototxt")


@pytest.mark.parametrize("method", ["fast", "classic"])
@pytest.mark.parametrize(
    ("side_px", "pixel_size", "cause"),
    [(64, 500, "20 times apart"), (64, 0.0005, "20 times apart"), (4000, 9, "would grow")],
)
def test_an_absurd_rescaling(lab, method, side_px, pixel_size, cause):
    model = bridge.train("annotated.tif", from_=f"{method}.h5", steps=1, pixel_size=0.5)
    image = np.zeros((side_px, side_px), np.uint8)
    message = refusal(bridge.segment, image, model=model, pixel_size=pixel_size)
    assert cause in message
    assert "--pixel-size" in message


@pytest.mark.parametrize(
    "stated",
    [
        f"{labels.MAX_LABELLED_PIXELS:,} pixels",
        f"{roi_records.MAX_ROIS:,} ROIs",
        f"{roi_files.MAX_UNPACKED_BYTES // 2**30} GB unpacked",
        f"{scaling.MAX_FACTOR} times",
        f"{scaling.MAX_ENLARGED_PIXELS:,} pixels",
        f"{prototxt.MAX_NESTING} levels",
        f"{prototxt.MAX_CHARACTERS:,} characters",
        f"{graph.MAX_LAYERS:,} layers",
        f"{hdf5.MAX_BYTES // 2**30} GB unpacked",
        f"{hdf5.MAX_ENTRIES:,} entries",
    ],
)
def test_the_manual_states_the_limit(stated):
    assert stated in (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")
