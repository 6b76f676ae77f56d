"""The one exception that stands for a user's mistake."""

import re
from pathlib import Path

# `Path` folds the two slashes of an address into one. A Windows drive has a single letter.
_ADDRESS = re.compile(r"([a-zA-Z][a-zA-Z0-9+.-]+):/+(.*)", re.DOTALL)


class InputError(ValueError):
    """Bad input or settings. The message names the file and the cause, and needs no traceback."""


def local_path(path: str | Path) -> Path:
    """`path` as a `Path`. An address such as gs://bucket/run is refused, lest it make a folder "gs:"."""
    if address := _ADDRESS.fullmatch(str(path)):
        raise InputError(
            f"{address[1]}://{address[2]}: only local paths work. "
            "Mount the bucket or share (with gcsfuse, for example) and give that folder"
        )
    return Path(path)
