"""The command that receives a job on a server."""


def serve() -> None:
    """Take a job through standard input. `--host` runs this on the server."""
    from unet_fiji_bridge.remote.relay import serve

    serve()
