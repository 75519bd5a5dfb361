"""The options that send a job to a server, and the command that receives it there."""

from typing import Annotated

from cyclopts import Parameter

Host = Annotated[str | None, Parameter(help="Run on this server through ssh: user@server, or a Host alias.")]
RemoteProgram = Annotated[
    str | None, Parameter(help="With --host: the path of unet-fiji there, if it is not on the PATH.")
]


def serve() -> None:
    """Take a job through standard input. `--host` runs this on the server."""
    from unet_fiji_bridge.remote.relay import serve

    serve()
