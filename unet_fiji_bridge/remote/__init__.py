"""Running a command on a server, through the system's ssh.

`client` sends the arguments and their files to `unet-fiji serve` (`relay`), which puts them into a job
folder and starts `runner` on it. The runner does not depend on the connection, so a later one can go on.
"""
