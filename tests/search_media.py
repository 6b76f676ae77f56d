"""Files for the tests of search, made without the ffmpeg program."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

NOBODY = 65534


@contextlib.contextmanager
def read_only_copy(folder):
    """A copy that cannot be written. Permissions do not bind root, so root becomes nobody meanwhile."""
    with tempfile.TemporaryDirectory() as name:
        copy = Path(shutil.copytree(folder, name, dirs_exist_ok=True))
        for path in [*copy.rglob("*"), copy]:
            path.chmod(0o555)
        user = os.geteuid()
        os.seteuid(user or NOBODY)
        try:
            yield copy
        finally:
            os.seteuid(user)
