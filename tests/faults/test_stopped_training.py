import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import unet_fiji_bridge as bridge
from tests.faults.conditions import AtStep, contents, ctrl_c, disk_full_after, needs_linux

PINNED = Path(__file__).parents[1] / "data" / "checkpoints-1"
CHECKPOINT = Path("model.checkpoint.h5")


def train(output="model.h5", **options):
    return bridge.train("annotated.tif", output, from_="fast.h5", device="cpu", **options)


def stop_halfway(**options):
    with bridge.reporting_to(AtStep(0.5, ctrl_c)), pytest.raises(KeyboardInterrupt):
        train(steps=4, **options)
    return CHECKPOINT.read_bytes()


@contextmanager
def endless_training():
    """Another process, which writes a checkpoint after every step and has written its first."""
    script = (
        "import signal, sys; from unet_fiji_bridge import cli; from unet_fiji_bridge.unet import trainer;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "trainer._CHECKPOINT_EVERY_S = 0; sys.exit(cli.main(sys.argv[1:]))"
    )
    words = ["train", "annotated.tif", "-o", "model.h5", "--from", "fast.h5", "--minutes", "1"]
    with subprocess.Popen([sys.executable, "-c", script, *words], stderr=subprocess.PIPE, text=True) as run:
        try:
            while not CHECKPOINT.exists():
                assert run.poll() is None, run.stderr.read()
                time.sleep(0.01)
            yield run
        finally:
            run.kill()


@needs_linux
@pytest.mark.parametrize(("sent", "status"), [("SIGKILL", -9), ("SIGINT", 130)])
def test_a_running_training_keeps_others_out_and_resumes_after_its_end(lab, capsys, sent, status):
    shutil.copy("fast.h5", "model.h5")
    with endless_training() as run:
        for resume in (False, True):
            with pytest.raises(bridge.InputError, match=r"Another run is making model\.h5"):
                train(steps=1, resume=resume)
        run.send_signal(getattr(signal, sent))
        assert "Traceback" not in run.stderr.read()
        assert run.wait() == status
    assert Path("model.h5").read_bytes() == Path("fast.h5").read_bytes()

    step = bridge.load_model(CHECKPOINT).settings["checkpoint"]["step"]
    train(steps=step + 1, resume=True)
    assert f"Resuming at step {step}," in capsys.readouterr().out
    assert Path("model.h5").read_bytes() != Path("fast.h5").read_bytes()


def test_every_earlier_model_is_kept(lab):
    versions = []
    for seed in range(3):
        train(steps=1, seed=seed)
        versions.append(Path("model.h5").read_bytes())
    assert len(set(versions)) == 3
    assert [Path(f"model.earlier-{n}.h5").read_bytes() for n in (1, 2)] == versions[:2]


def test_forgetting_resume_does_not_cost_the_stopped_training(lab, capsys):
    stopped = stop_halfway(seed=5)
    train(steps=1)
    assert "train with -o model.earlier-1.h5 --resume" in capsys.readouterr().out
    assert Path("model.earlier-1.checkpoint.h5").read_bytes() == stopped
    resumed = train("model.earlier-1.h5", resume=True)
    np.testing.assert_equal(resumed.arrays, train(None, steps=4, seed=5).arrays)


def test_a_refused_training_leaves_the_stopped_one_where_it_was(lab):
    stop_halfway()
    before = contents(lab)
    with pytest.raises(bridge.InputError, match="no device"):
        bridge.train("annotated.tif", "model.h5", device="tpu")
    assert contents(lab) == before


@needs_linux
def test_a_disk_that_fills_up_leaves_the_last_checkpoint_to_resume(lab):
    stopped = stop_halfway()
    with disk_full_after(1000), pytest.raises(bridge.InputError, match=r"Cannot write model\.h5"):
        train(resume=True)
    assert CHECKPOINT.read_bytes() == stopped
    train(resume=True)
    assert Path("model.h5").exists()


def test_a_diverging_training_writes_no_model(lab):
    before = contents(lab)
    with pytest.raises(bridge.InputError, match=r"diverged.*--learning-rate"):
        train(steps=20, learning_rate=1e30)
    assert contents(lab) == before


def test_ruined_weights_never_replace_a_good_file(lab):
    model, before = bridge.load_model("fast.h5"), contents(lab)
    with pytest.raises(bridge.InputError, match="diverged"):
        bridge.save_model(replace(model, arrays={**model.arrays, "head.bias": np.array([np.nan])}), "fast.h5")
    assert contents(lab) == before


@pytest.mark.parametrize(("method", "step", "steps"), [("fast", 198, 200), ("classic", 298, 300)])
def test_a_checkpoint_of_format_1_resumes(tmp_path, capsys, method, step, steps):
    """The files are never made again: a user may upgrade while a training is stopped."""
    shutil.copy(PINNED / f"{method}.checkpoint.h5", tmp_path / CHECKPOINT)
    with np.load(PINNED / "trained-on.npz") as stored:
        pair = stored["image"], stored["labels"]
    model = bridge.train(pair, tmp_path / "model.h5", resume=True, device="cpu")
    said = capsys.readouterr().out
    assert f"Resuming at step {step}," in said
    assert f"step {steps}:" in said
    # Two steps from new weights would find nothing.
    assert bridge.evaluate(pair, model=model).overall.segmentation[0.5].ap > 0.7
