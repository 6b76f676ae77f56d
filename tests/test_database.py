import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from search_media import read_only_copy

from lgss_jax import InputError
from lgss_jax.support.database import format_version, transaction

SCHEMA = "CREATE TABLE notes (text TEXT, mark TEXT DEFAULT ';', length INTEGER)"
MIGRATIONS = {
    1: "ALTER TABLE notes ADD mark TEXT DEFAULT ';'; ALTER TABLE notes ADD length INTEGER",
    2: lambda database: database.execute("UPDATE notes SET length = length(text)"),
}
MIGRATED = [("old", ";", 3)]


@pytest.fixture
def old(tmp_path):
    """Version 1, with a write-ahead log as the first release kept."""
    path = tmp_path / "a #1?.sqlite"
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA user_version = 1;"
            "CREATE TABLE notes (text TEXT); INSERT INTO notes VALUES ('old')"
        )
    return path


def notes(path, **options):
    with transaction(path, SCHEMA, 3, migrations=MIGRATIONS, **options) as database:
        return [tuple(row) for row in database.execute("SELECT * FROM notes")]


def stored(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return format_version(database), database.execute("SELECT * FROM notes").fetchall()


def test_only_writing_migrates_the_file(old):
    assert notes(old) == MIGRATED
    assert notes(old, read_as_is=[1]) == [("old",)]
    assert stored(old) == (1, [("old",)])
    assert notes(old, write=True) == MIGRATED
    assert stored(old) == (3, MIGRATED)


def test_a_failed_migration_changes_nothing(old):
    broken = MIGRATIONS | {2: "DELETE FROM notes; DELETE FROM nowhere"}
    with (
        pytest.raises(InputError, match="nowhere"),
        transaction(old, SCHEMA, 3, write=True, migrations=broken),
    ):
        pass
    assert stored(old) == (1, [("old",)])


def test_writers_at_once_migrate_once_and_lose_nothing(old):
    def add(number):
        with transaction(old, SCHEMA, 3, write=True, migrations=MIGRATIONS) as database:
            database.execute("INSERT INTO notes (text) VALUES (?)", (number,))
        return notes(old)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(24)))
    assert len(notes(old)) == 25


@pytest.mark.parametrize("migrated", [False, True])
def test_a_read_only_file_opens(old, migrated):
    if migrated:
        notes(old, write=True)
    with read_only_copy(old.parent) as folder:
        assert notes(folder / old.name) == MIGRATED
        writing = transaction(folder / old.name, SCHEMA, 3, write=True, migrations=MIGRATIONS)
        with pytest.raises(InputError, match=r"a #1\?\.sqlite"), writing as database:
            database.execute("DELETE FROM notes")


def test_no_file_is_left_in_write_ahead_mode(old, tmp_path):
    for path in (old, tmp_path / "new.sqlite"):
        notes(path, write=True)
        with contextlib.closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_unknown_files_are_refused(old, tmp_path):
    with pytest.raises(InputError, match="format version 1 is not known"), transaction(old, SCHEMA, 3):
        pass
    (tmp_path / "text").write_text("no database " * 20)
    with pytest.raises(InputError, match="text: file is not a database"):
        notes(tmp_path / "text")
