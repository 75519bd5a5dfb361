"""Which files travel, in what form, and how long a server keeps them."""

import os
from pathlib import Path

import numpy as np
import pytest

from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.remote import job
from unet_fiji_bridge.remote.inputs import Inputs
from unet_fiji_bridge.remote.outputs import Outputs, result_name
from unet_fiji_bridge.remote.packing import pack, unpack
from unet_fiji_bridge.remote.wire import Ticket
from unet_fiji_bridge.values.roi import Kind, Roi


@pytest.mark.parametrize(
    ("arguments", "sent"),
    [
        ({"images": "loose", "model": Path("general")}, "loose/a.tif loose/b.tif"),
        ({"data": ["loose/a.tif"], "rois": "selection"}, "loose/a.tif loose/a.zip"),
        ({"data": "loose"}, "loose/a.tif loose/a.zip loose/b.overlay.tif loose/b.tif"),
        ({"data": "set/images/a.tif"}, "set/images/a.tif set/labels/a.tif"),
        ({"data": "set/images"}, "set/images/a.tif set/images/b.tif set/labels/a.tif set/labels/b.tif"),
    ],
)
def test_only_what_the_command_could_read_is_sent(annotated, arguments, sent):
    Path("loose/private").mkdir(parents=True)
    for name in ("a.tif", "a.zip", "b.tif", "b.overlay.tif", "notes.txt", ".a.tif", "private/c.tif"):
        Path("loose", name).touch()
    inputs = Inputs()
    inputs.take(arguments)
    assert sorted(os.path.relpath(path) for path in inputs.files.values()) == sent.split()


def test_what_a_killed_job_left_half_written_is_not_fetched(tmp_path):
    outputs = Outputs("segment", {"output": tmp_path}, [])
    assert outputs.target(result_name(tmp_path / "a.csv")) == (tmp_path / "a.csv", "")
    assert outputs.target(result_name(tmp_path / ".partial-0123456789ab.csv")) is None


def test_values_survive_packing_and_nothing_else_is_made(tmp_path):
    roi = Roi(Kind.POINTS, np.float32([[1, 2]]), segments=b"\0\xff", properties={"a": "b"})
    pack([roi, (np.int32(3), float("inf")), {1: None}], file := tmp_path / "packed", str)
    back, *rest = unpack(file, Path)
    assert (back.kind, back.vertices.tolist(), back.segments) == (Kind.POINTS, [[1, 2]], b"\0\xff")
    assert rest == [(3, float("inf")), {1: None}]
    file.write_text('["Popen", "true"]')
    with pytest.raises(InputError, match="not a value"):
        unpack(file, Path)


def test_forgotten_jobs_are_removed_after_a_month_but_not_by_who_comes_for_one(tmp_path, monkeypatch):
    monkeypatch.setattr(job, "jobs_folder", lambda: tmp_path)
    for days in (29, 31, 99):
        forgotten = job.RemoteJob(tmp_path / f"{days}.remote")
        forgotten.create(Ticket("", True))
        then = forgotten.events.stat().st_mtime - days * 86400
        for path in (forgotten.events, forgotten.folder):
            os.utime(path, (then, then))
    job.remove_forgotten_jobs(asked_for=forgotten)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["29.remote", "99.remote"]
