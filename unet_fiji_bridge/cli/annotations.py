"""Commands that read and convert annotations."""

COMMANDS = ()
