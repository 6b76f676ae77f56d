"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """Bad input or settings. The message names the file and the cause, and needs no traceback."""
