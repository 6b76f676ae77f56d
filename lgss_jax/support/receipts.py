"""Which job wrote an output, so that running a command again finishes it instead of refusing.

A job is any value whose `repr` changes whenever the output would. Receipts lie in the cache. An output
without one, or changed since, counts as the user's.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from lgss_jax.errors import InputError
from lgss_jax.support.cache import cache_folder
from lgss_jax.support.files import atomic_path, refuse_existing, remove_leftovers, write_text


def file_state(path: Path) -> list[tuple[str, int, int]]:
    """The size and time of a file, or of each file in a folder. Renaming `path` does not change it."""
    files = {file.name: file for file in sorted(path.iterdir())} if path.is_dir() else {"": path}
    return [(name, file.stat().st_size, file.stat().st_mtime_ns) for name, file in files.items()]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


def _receipt(path: Path) -> Path:
    return cache_folder() / "receipts" / _digest(os.fsencode(path.resolve()))


def _job_of(path: Path) -> str | None:
    try:
        state, _, job = _receipt(path).read_text().partition(" ")
        return job if state == _digest(file_state(path)) else None
    except OSError:
        return None


def refuse_foreign(path: Path, overwrite: bool) -> None:
    """A check that needs no job, for use before slow work."""
    if _job_of(path) is None:
        refuse_existing(path, overwrite)


def is_due(path: Path, job: object, overwrite: bool) -> bool:
    """False if `path` already holds this job's result. Anything else there is an `InputError`."""
    if not overwrite and _job_of(path) == _digest(job):
        return False
    if not overwrite and _job_of(path):
        raise InputError(
            f"{path}: already exists, from other settings or cuts; pass --overwrite to replace it"
        )
    refuse_existing(path, overwrite)
    return True


@contextlib.contextmanager
def receipted_path(path: Path, job: object) -> Iterator[Path]:
    """Like `atomic_path`, for a file or a folder. The receipt comes first, so no output is left without."""
    remove_leftovers(path)
    with atomic_path(path) as scratch:
        yield scratch
        with contextlib.suppress(OSError):  # A read-only cache is no reason to lose the output.
            write_text(_receipt(path), f"{_digest(file_state(scratch))} {_digest(job)}")
