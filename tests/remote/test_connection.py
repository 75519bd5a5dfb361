"""What goes wrong before a job starts, and what a server cannot do to its client."""

import sys
from pathlib import Path

import pytest

import unet_fiji_bridge as bridge
from tests.fiji.driver import until
from tests.remote.server import script
from unet_fiji_bridge.cli import main
from unet_fiji_bridge.remote.ssh import connected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--host", "unknown-key"], "not known yet, so nothing was sent. Run `ssh unknown-key`"),
        (["--host", "unknown-jump"], "not known yet"),
        (["--host", "changed-key"], "host key of changed-key has changed"),
        (["--host", "wrong-identity"], "ssh-copy-id wrong-identity"),
        (["--host", "gpu", "--remote-program", "absent"], "run `which unet-fiji`"),
        (["--host", "gpu", "--remote-program", "false"], "false on gpu did not start"),
        (["--host", "gpu", "--remote-program", "true; unet-fiji"], "cannot find or run true; unet-fiji"),
        (["--host=-oProxyCommand=true"], "is not a host"),
        (["--host", "me@-oProxyCommand=true"], "is not a host"),
        (["--host", "gpu$(true)"], "is not a host"),
        (["--host", ""], "is not a host"),
    ],
)
def test_a_refusal_says_the_way_out(server, annotated, capsys, monkeypatch, options, message):
    # A desktop's dialog for passwords, which would say yes to any host key.
    monkeypatch.setenv("SSH_ASKPASS", str(script(annotated / "ask", "#!/bin/sh\necho yes\n")))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    assert main(["train", "set", "-o", "model.h5", *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not server.jobs()
    assert not (server.folder / "none").exists()
    assert [path.name for path in Path.cwd().iterdir()] == ["set"]


def test_a_jump_host_and_a_program_in_the_home_folder_work(server, monkeypatch):
    to_the_root = "../" * 9
    monkeypatch.setenv("UNET_FIJI_REMOTE_PROGRAM", f"~/{to_the_root}{server.folder}/bin/unet-fiji")
    with connected("jumping", None) as wire:
        wire.send("find", "nothing")
        assert wire.receive("found") == ["found", None]


def test_a_broken_upload_leaves_nothing_behind(server, annotated):
    def cut(share):
        if share == 0.25:
            until(server.jobs)
            server.cut_connections()

    (large := annotated / "large").write_bytes(bytes(2**24))

    def upload():
        with connected("gpu", None) as wire:
            wire.send("find", "key")
            wire.send("start", "signature", True)
            wire.send_files({"inputs/large": large}, cut)

    with pytest.raises(bridge.InputError, match="broke off"):
        upload()
    until(lambda: not server.jobs())


def test_another_version_is_named(server, annotated):
    old = script(annotated / "my env/unet-fiji", "#!/bin/sh\necho unet-fiji serves version 0.0.1\n")
    with pytest.raises(
        bridge.InputError, match=f"is version 0.0.1, and this computer has {bridge.__version__}"
    ):
        bridge.segment("set", host="gpu", remote_program=str(old))


ROGUE = """#!{python}
import json, sys
print("unet-fiji serves version {version}")
for message in ["found", None], ["event", "done"], ["offer"], ["files", {{{name!r}: 4}}]:
    print(json.dumps(message))
print("evil", end="", flush=True)
sys.stdin.buffer.read()
"""


@pytest.mark.parametrize(
    "name",
    [
        "out/../a.csv",
        "out/.bashrc",
        "out/a.tif",
        "a.csv",
        "out/a.csv/b.csv",
        "out/a.labels.zarr/../../../a.csv",
    ],
)
def test_a_server_can_write_only_results_and_only_into_the_output(server, annotated, tmp_path, name):
    text = ROGUE.format(python=sys.executable, version=bridge.__version__, name=f"results{tmp_path}/{name}")
    rogue = script(annotated / "rogue", text)
    with pytest.raises(bridge.InputError, match="refused"):
        bridge.segment("set", "out", host="gpu", remote_program=str(rogue))
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and annotated not in path.parents]
