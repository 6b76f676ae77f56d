"""SQLite files that are versioned, durable, and readable while they are written."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from lgss_jax.errors import InputError


@contextlib.contextmanager
def transaction(
    path: Path, schema: str, version: int, *, write: bool = False
) -> Iterator[sqlite3.Connection]:
    """One consistent view of the file. With `write`, it is created if need be, and changes all or nothing."""
    if write:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            database.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL")
            if not database.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
                create = f"BEGIN IMMEDIATE; {schema}; PRAGMA user_version = {version}; COMMIT"
                database.executescript(f"PRAGMA journal_mode = WAL; {create}")
            if (found := database.execute("PRAGMA user_version").fetchone()[0]) != version:
                raise InputError(f"{path}: format version {found} is not known here; upgrade lgss-jax")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
            database.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: {error}") from error
