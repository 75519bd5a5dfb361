"""A real OpenSSH server on 127.0.0.1, with keys, config and home of its own. ~/.ssh is never read."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

import unet_fiji_bridge as bridge
from tests.fiji.driver import until

SSHD = Path("/usr/sbin/sshd")


@dataclass
class Server:
    """The client knows it as `gpu`. Other aliases go wrong in the way that their names say."""

    folder: Path
    process: subprocess.Popen

    def jobs(self):
        return list(self.folder.glob("home/.cache/unet-fiji-bridge/*/*"))

    def events(self):
        with suppress(FileNotFoundError):
            return "".join(path.read_text() for job in self.jobs() for path in job.glob("events"))
        return ""

    def runners(self):
        """Only those that this server has started."""
        found = []
        for process in psutil.process_iter(["cmdline"]):
            with suppress(psutil.Error):
                if "unet_fiji_bridge.remote.runner" in (process.info["cmdline"] or ()):
                    found += [process] * (process.environ().get("HOME") == str(self.folder / "home"))
        return found

    def cut_connections(self):
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if process.name().startswith("sshd"):
                    process.kill()

    def commands(self):
        """What ssh has been asked to run."""
        return set((self.folder / "commands").read_text().splitlines())


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


@contextmanager
def serving(folder):
    if not (SSHD.is_file() and (ssh := shutil.which("ssh"))):
        pytest.skip("needs OpenSSH's client and server")
    if os.getuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    for key in ("host", "user", "other"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    _configure_server(folder, port)
    _configure_client(folder, port, ssh)
    log = folder / "sshd.log"
    log.touch()
    with (
        subprocess.Popen([SSHD, "-D", "-f", folder / "sshd_config", "-E", log]) as process,
        pytest.MonkeyPatch.context() as patch,
    ):
        server = Server(folder, process)
        try:
            until(lambda: "listening" in log.read_text() or process.poll() is not None)
            assert process.poll() is None, log.read_text()
            patch.setenv("PATH", str(folder / "client"), prepend=os.pathsep)
            patch.delenv("UNET_FIJI_REMOTE_PROGRAM", raising=False)
            yield server
        finally:
            for runner in server.runners():
                runner.kill()
            server.cut_connections()
            process.terminate()


def _configure_server(folder, port):
    python = shlex.quote(sys.executable)
    script(folder / "bin/unet-fiji", f'#!/bin/sh\nexec {python} -m unet_fiji_bridge "$@"\n')
    script(folder / "home/.bashrc", "printf 'Welcome to the cluster'\n")
    variables = {
        "HOME": folder / "home",
        "XDG_CACHE_HOME": folder / "home/.cache",
        "PATH": f"{folder}/bin:/usr/bin:/bin",
        "PYTHONPATH": Path(bridge.__file__).parents[1],
        "OMP_NUM_THREADS": 1,
    }
    (folder / "sshd_config").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/host
        AuthorizedKeysFile {folder}/user.pub
        PidFile none
        StrictModes no
        PermitUserRC no
        SetEnv {" ".join(f'"{name}={value}"' for name, value in variables.items())}
    """)


def _configure_client(folder, port, ssh):
    # ssh finds ~ in the password file and not in HOME, so only -F keeps it from the user's config.
    script(
        folder / "client/ssh",
        f'#!/bin/sh\nfor last; do :; done\necho "$last" >> {folder}/commands\n'
        f'exec {ssh} -F {folder}/ssh_config "$@"\n',
    )
    for name, key in (("known", "host"), ("changed", "other")):
        (folder / name).write_text(f"[127.0.0.1]:{port} {(folder / f'{key}.pub').read_text()}")
    (folder / "ssh_config").write_text(f"""
        Host jumping
            ProxyJump gpu
        Host unknown-jump
            ProxyJump asking
        Host asking
            UserKnownHostsFile {folder}/none
        Host unknown-key
            UserKnownHostsFile {folder}/none
            StrictHostKeyChecking no
        Host changed-key
            UserKnownHostsFile {folder}/changed
            StrictHostKeyChecking no
            LogLevel QUIET
        Host wrong-identity
            IdentityFile {folder}/other
        Host * !wrong-identity
            IdentityFile {folder}/user
        Host *
            HostName 127.0.0.1
            Port {port}
            IdentitiesOnly yes
            IdentityAgent none
            UserKnownHostsFile {folder}/known
            GlobalKnownHostsFile /dev/null
    """)
