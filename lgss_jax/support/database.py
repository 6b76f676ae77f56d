"""SQLite files that are versioned, durable, and open on any disk.

They use a rollback journal, because a write-ahead log works on neither read-only nor network disks.
"""

import contextlib
import sqlite3
from collections.abc import Callable, Container, Iterator, Mapping
from pathlib import Path

from lgss_jax.errors import InputError

Migration = str | Callable[[sqlite3.Connection], None]
"""SQL statements, or a function, that turn one format version into the next. It must not commit."""

_LOCK_TIMEOUT_SECONDS = 60


@contextlib.contextmanager
def transaction(
    path: Path,
    schema: str,
    version: int,
    *,
    write: bool = False,
    migrations: Mapping[int, Migration] | None = None,
    read_as_is: Container[int] = (),
) -> Iterator[sqlite3.Connection]:
    """One consistent view of the file, in the format `version`.

    Args:
      schema: The statements that make an empty file of that version.
      write: Create the file if need be, and change all or nothing. An older file is migrated first, all
        or nothing too. Without `write` it keeps its version, and a private copy is migrated.
      migrations: The step from each older version to the next.
      read_as_is: Older versions that the caller can read itself, which spares a large file the copy.

    Raises:
      InputError: The file is damaged, cannot be opened or written, or has an unknown version.
    """
    if write:
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with contextlib.ExitStack() as stack:
            database = stack.enter_context(contextlib.closing(_open(path, write)))
            found = format_version(database)
            if found > version:
                raise _unknown_version(path, found)
            if found != version and (write or found not in read_as_is):
                if not write:
                    database = stack.enter_context(contextlib.closing(_private_copy(database)))
                _migrate(version, database, schema, migrations or {}, path)
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
            database.execute("COMMIT")
    except sqlite3.DatabaseError as error:
        raise InputError(f"{path}: {error}") from error


def format_version(database: sqlite3.Connection) -> int:
    return database.execute("PRAGMA user_version").fetchone()[0]


def _connect(uri: str) -> sqlite3.Connection:
    database = sqlite3.connect(uri, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None, uri=True)
    database.row_factory = sqlite3.Row
    return database


def _open(path: Path, write: bool) -> sqlite3.Connection:
    uri = path.absolute().as_uri()
    database = _connect(f"{uri}?mode={'rwc' if write else 'rw'}")
    try:
        _leave_write_ahead_mode(database)
        # A writer that spilled its cache would lock readers out long before it commits.
        database.executescript("PRAGMA synchronous = FULL; PRAGMA cache_spill = OFF")
    except sqlite3.DatabaseError as error:
        database.close()
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return _connect(uri)  # Another program is using the log, so logs do work on this disk.
        if write or not isinstance(error, sqlite3.OperationalError):
            raise
        # On a read-only disk, a file in write-ahead mode opens only as immutable, which ignores its log.
        has_log = any(path.with_name(path.name + ending).exists() for ending in ("-wal", "-journal"))
        return _connect(f"{uri}?mode=ro" if has_log else f"{uri}?immutable=1")
    return database


def _leave_write_ahead_mode(database: sqlite3.Connection) -> None:
    """Release 0.1 kept a log. Under an exclusive lock it is read without shared memory, so on any disk."""
    database.executescript(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = DELETE; PRAGMA locking_mode = NORMAL;"
        "PRAGMA user_version"  # The lock is given up at the next read.
    )


def _migrate(
    version: int, database: sqlite3.Connection, schema: str, migrations: Mapping[int, Migration], path: Path
) -> None:
    """Foreign keys are still off, so a table can be made anew without losing the rows that refer to it."""
    database.execute("BEGIN IMMEDIATE")
    found = format_version(database)  # Again, since another writer may have come first.
    if not database.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
        _apply(schema, database)
    elif found <= version and all(older in migrations for older in range(found, version)):
        for older in range(found, version):
            _apply(migrations[older], database)
    else:
        raise _unknown_version(path, found)
    database.execute(f"PRAGMA user_version = {version}")
    database.execute("COMMIT")


def _unknown_version(path: Path, found: int) -> InputError:
    return InputError(f"{path}: format version {found} is not known here; upgrade lgss-jax")


def _private_copy(database: sqlite3.Connection) -> sqlite3.Connection:
    copy = _connect("")  # SQLite deletes a file without a name when it is closed.
    database.backup(copy)
    return copy


def _apply(step: Migration, database: sqlite3.Connection) -> None:
    if callable(step):
        step(database)
        return
    # One statement at a time, since `executescript` would commit first.
    statement = ""
    for part in step.split(";"):
        statement += part + ";"
        if sqlite3.complete_statement(statement):
            database.execute(statement)
            statement = ""
