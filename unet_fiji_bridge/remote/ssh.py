"""The connection: the system's ssh, with the user's keys and config, and never a question."""

import os
import re
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from unet_fiji_bridge import __version__
from unet_fiji_bridge.errors import InputError
from unet_fiji_bridge.job_folders import APART
from unet_fiji_bridge.remote.wire import GREETING, BrokenWireError, Wire

PROGRAM_VARIABLE = "UNET_FIJI_REMOTE_PROGRAM"

# ssh puts host and user into the shell commands of ProxyCommand and Match, so only plain ones pass.
_HOST = re.compile(r"(ssh://)?(\w[\w.+@-]*@)?[\w\[:][\w.:%\[\]-]*")
_SETTINGS = (
    "BatchMode=yes",
    "StrictHostKeyChecking=yes",
    "ConnectTimeout=30",
    "ServerAliveInterval=15",
    "ServerAliveCountMax=4",
    # What a config sets up for working on that server by hand.
    "RequestTTY=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
    "ForwardAgent=no",
    "ForwardX11=no",
    # An open shared connection is used, but none is offered: it would end with ours.
    "ControlMaster=no",
    # A quieter ssh would not say why it failed.
    "LogLevel=ERROR",
)
_GREETING_WITHIN_S = 120
_EXIT_WITHIN_S = 5
_SSH_FAILED, _CANNOT_RUN, _NOT_FOUND = 255, 126, 127


class ConnectionLostError(InputError):
    pass


@contextmanager
def connected(host: str, program: str | None) -> Iterator[Wire]:
    """To `unet-fiji serve` on `host`, once that has turned out to be of our version."""
    program = program or os.environ.get(PROGRAM_VARIABLE) or "unet-fiji"
    with tempfile.TemporaryFile() as errors, _ssh(host, program, errors) as ssh:
        assert ssh.stdin
        assert ssh.stdout
        version = _greeted_version(ssh)
        if version is None:
            raise InputError(_why_not(host, program, *_last_words(ssh, errors)))
        if version != __version__:
            raise InputError(
                f"{program} on {host} is version {version}, and this computer has {__version__}. Install the "
                "same version on both, or name another program there with --remote-program."
            )
        try:
            yield Wire(ssh.stdout, ssh.stdin)
        except BrokenWireError:
            _, said = _last_words(ssh, errors)
            raise ConnectionLostError(f"The connection to {host} broke off.{_quoted(said)}") from None


@contextmanager
def _ssh(host: str, program: str, errors: IO[bytes]) -> Iterator["subprocess.Popen[bytes]"]:
    if not _HOST.fullmatch(host):
        raise InputError(
            f"{host!r} is not a host. Give --host as user@server, or as a Host of your ssh config."
        )
    # The command starts in the home folder. Quotes would keep the shell from expanding the tilde.
    path = re.sub(r"^~/|^(?=-)", "./", program)
    settings = [word for setting in _SETTINGS for word in ("-o", setting)]
    try:
        ssh = subprocess.Popen(
            ["ssh", *settings, "--", host, f"{shlex.quote(path)} serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            # BatchMode does not reach a jump host. Without a terminal or this helper, it cannot ask either.
            env={**os.environ, "SSH_ASKPASS_REQUIRE": "never"},
            **APART,
        )
    except FileNotFoundError:
        raise InputError("--host needs the program ssh, which is not on the PATH. Install OpenSSH.") from None
    try:
        yield ssh
    finally:
        ssh.terminate()
        # Closing flushes what could not be sent.
        with suppress(OSError), ssh:
            pass


def _greeted_version(ssh: "subprocess.Popen[bytes]") -> str | None:
    """Whatever the server's login scripts print comes first."""
    watchdog = threading.Timer(_GREETING_WITHIN_S, ssh.terminate)
    watchdog.start()
    try:
        line = next((line for line in ssh.stdout or () if GREETING in line), None)
    finally:
        watchdog.cancel()
    return line.partition(GREETING)[2].decode(errors="replace").strip() if line else None


def _last_words(ssh: "subprocess.Popen[bytes]", errors: IO[bytes]) -> tuple[int | None, str]:
    with suppress(subprocess.TimeoutExpired):
        ssh.wait(_EXIT_WITHIN_S)
    errors.seek(0)
    return ssh.returncode, errors.read().decode(errors="replace")


def _why_not(host: str, program: str, status: int | None, said: str) -> str:
    by_hand = f"`ssh {host}` in a terminal"
    if status in (_NOT_FOUND, _CANNOT_RUN) or "Command not found" in said:
        return (
            f"{host} cannot find or run {program}. A command through ssh does not get the PATH of a login, "
            "nor its conda environment. Log in, run `which unet-fiji`, and give that path with "
            f"--remote-program. If there is none, install unet-fiji-bridge {__version__} there."
        )
    if status != _SSH_FAILED:
        return f"{program} on {host} did not start. Check that it is unet-fiji {__version__}.{_quoted(said)}"
    if "IDENTIFICATION HAS CHANGED" in said:
        return (
            f"The host key of {host} has changed, so nothing was sent: someone could be posing as the "
            f"server. If its administrator confirms the new key, {by_hand} says how to remove the old one."
        )
    if "Host key verification failed" in said:
        return (
            f"The host key of {host} is not known yet, so nothing was sent. Run {by_hand}, compare the "
            "fingerprint with the one from the server's administrator, and answer yes."
        )
    if "Permission denied" in said:
        return (
            f"{host} accepts none of your keys, and no password is asked for here. Install a key with "
            f"`ssh-copy-id {host}`, and unlock it with `ssh-add` if it has a passphrase."
        )
    return f"Cannot reach {host}. Check that {by_hand} logs in without a question.{_quoted(said)}"


def _quoted(said: str) -> str:
    lines = [line.strip() for line in said.splitlines() if any(map(str.isalnum, line))]
    return f" (It said: {' '.join(lines[-3:])})" if lines else ""
