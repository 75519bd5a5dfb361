"""The one exception that users are meant to see."""


class InputError(ValueError):
    """Something about the user's files or options is wrong.

    The message names the file, the cause and the way out. Front ends show it without a traceback.
    """
