"""A training on a server, through a cut connection, Ctrl-C and a crash."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import unet_fiji_bridge as bridge
from tests.fiji.driver import until
from unet_fiji_bridge.cli import main


class Watching(bridge.Reporter):
    def __init__(self, when_training=lambda: None):
        self.said, self.curves, self._when_training = [], {}, when_training

    def say(self, text):
        self.said.append(text)

    def plot(self, minutes, values):
        if not self.curves:
            self._when_training()
        for name, value in values.items():
            self.curves.setdefault(name, []).append(value)


def test_it_goes_on_without_a_connection_and_the_same_command_fetches_it(server, annotated, capsys):
    def cut():
        # Held still, so that it cannot finish first.
        (runner,) = server.runners()
        runner.suspend()
        server.cut_connections()

    options = {"steps": 25, "device": "cpu"}
    with (
        bridge.reporting_to(Watching(cut)),
        pytest.raises(bridge.InputError, match="gpu goes on with the job"),
    ):
        bridge.train("set", "model.h5", host="gpu", **options)
    assert main(["train", "set", "-o", "model.h5", "--steps", "26", "--host", "gpu"]) == 1
    assert "with other data or options" in capsys.readouterr().err
    assert "\ndone" not in server.events()
    server.runners()[0].resume()
    until(lambda: "\ndone" in server.events())
    assert not Path("model.h5").exists()

    with bridge.reporting_to(watching := Watching()):
        model = bridge.train("set", "model.h5", host="gpu", **options)
    assert watching.said[0].startswith("Picking up")
    assert [text for text in watching.said if text.startswith("Saved")] == [watching.said[-1]]
    losses = [loss for _, loss in model.curves["training loss"]]
    assert watching.curves["training loss"] == pytest.approx(losses, abs=1e-5)
    assert sorted(path.name for path in Path.cwd().iterdir()) == ["model.curves.png", "model.h5", "set"]
    assert not server.jobs()
    here = bridge.train("set", **options)
    assert all(np.allclose(model.arrays[name], array, atol=0.02) for name, array in here.arrays.items())


def test_ctrl_c_brings_a_checkpoint_from_which_resume_goes_on_even_after_a_crash(server, annotated, capsys):
    train = ["train", "set", "-o", "model.h5", "--host", "gpu"]
    command = [sys.executable, "-m", "unet_fiji_bridge", *train, "--steps", "1000000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as client:
        until(lambda: "\nplot" in server.events())
        os.killpg(client.pid, signal.SIGINT)
        said = client.stdout.read()
    assert client.returncode == 130
    assert said.count("Foreground") == 1
    assert "--resume" in said
    assert Path("model.checkpoint.h5").exists()
    assert not server.jobs()

    def crash():
        server.cut_connections()
        server.runners()[0].kill()

    with bridge.reporting_to(Watching(crash)), pytest.raises(bridge.InputError, match="broke off"):
        bridge.train("set", "model.h5", resume=True, host="gpu")
    assert main([*train, "--resume", "--minutes", "0.001"]) == 0
    assert capsys.readouterr().out.count("Resuming at step") == 2
    assert sorted(path.name for path in Path.cwd().iterdir()) == ["model.curves.png", "model.h5", "set"]
    assert not server.jobs()
