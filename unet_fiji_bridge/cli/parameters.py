"""Parameters that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

Output = Annotated[Path, Parameter(alias="-o")]
Host = Annotated[str | None, Parameter(help="Run on this server through ssh: user@server, or a Host alias.")]
RemoteProgram = Annotated[
    str | None, Parameter(help="With --host: the path of unet-fiji there, if it is not on the PATH.")
]
