"""The index on disk: one SQLite file, in which each video changes in one transaction."""

import contextlib
import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lgss_jax.errors import InputError, local_path
from lgss_jax.features.identity import same_encoder
from lgss_jax.retrieval import index_format
from lgss_jax.retrieval.index_format import FORMAT_VERSION, SCHEMA, SHOT, ShotRows, Speech, parse_lines
from lgss_jax.retrieval.lines import LINE, Line
from lgss_jax.support.database import format_version, transaction

MAX_SHOTS = 5_000_000


class Entry(NamedTuple):
    """What the index knows of one file.

    Attributes:
      path: Absolute, with links resolved.
      found_at: Where it was met, which differs from `path` if that was a link.
      disk: The disk that it was on; empty if release 0.1 indexed it.
      stamp: Changes whenever the file, its subtitles or its transcript do.
      content: A digest of the file.
      encoder: What made its embeddings.
      method: What found its shots and scenes, as `method_with` gives it; empty if release 0.1 did.
      thorough: Whether short shots, too, are described by several frames.
      origin: Its first frame's timestamp.
    """

    path: str
    found_at: str
    disk: str
    stamp: str
    content: str
    encoder: str
    method: str
    thorough: bool
    origin: float
    shot_count: int


class Analysis(NamedTuple):
    """What is seen in a video, as it is stored. `vectors` holds arrays' bytes, by their kind."""

    origin: float
    shots: ShotRows
    vectors: Mapping[str, bytes]
    thumbnails: Iterable[bytes]


class Transcript(NamedTuple):
    transcriber: str
    lines: list[Line]


class Snapshot:
    """The index as it stood when a transaction began."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self._is_version_1 = format_version(database) == 1
        if self._is_version_1:
            index_format.view_version_1(database)

    def revision(self) -> str:
        """Differs after any change."""
        return self._database.execute("SELECT token FROM revision").fetchone()[0]

    def encoder(self) -> str | None:
        row = self._database.execute("SELECT encoder FROM videos LIMIT 1").fetchone()
        return row[0] if row else None

    def entries(self) -> list[Entry]:
        return self._entries("ORDER BY path")

    def entry_at(self, path: str) -> Entry | None:
        return next(iter(self._entries("WHERE path = ?", _stored(path))), None)

    def entries_with(self, content: str) -> list[Entry]:
        return self._entries("WHERE content = ?", content)

    def has_thorough(self, content: str) -> bool:
        return bool(self._entries("WHERE content = ? AND thorough = 1 LIMIT 1", content))

    def entry_made_by(self, content: str, method: str, thorough: bool) -> Entry | None:
        clause = "WHERE content = ? AND thorough = ? AND method = ? LIMIT 1"
        return next(iter(self._entries(clause, content, thorough, method)), None)

    def _entries(self, clause: str, *values: str | bytes | bool) -> list[Entry]:
        rows = self._database.execute(f"SELECT {', '.join(Entry._fields)} FROM videos {clause}", values)
        return [Entry(os.fsdecode(path), os.fsdecode(found_at), *rest) for path, found_at, *rest in rows]

    def _id(self, path: str) -> int | None:
        row = self._database.execute("SELECT id FROM videos WHERE path = ?", (_stored(path),)).fetchone()
        return row[0] if row else None

    def shots(self, path: str) -> ShotRows:
        query = "SELECT shots FROM videos WHERE path = ?"
        return np.frombuffer(self._database.execute(query, (_stored(path),)).fetchone()[0], SHOT)

    def vectors(self, path: str, kind: str) -> bytes:
        query = "SELECT rows FROM vectors WHERE video = ? AND kind = ?"
        row = self._database.execute(query, (self._id(path), kind)).fetchone()
        return row[0] if row else b""

    def speech(self, path: str) -> Speech:
        video = self._id(path)
        if video is not None and self._is_version_1:
            return index_format.version_1_speech(self._database, video)
        query = "SELECT line_rows, word_rows, lines FROM speech WHERE video = ?"
        return Speech(*self._database.execute(query, (video,)).fetchone())

    def lines(self, path: str) -> list[Line]:
        return parse_lines(self.speech(path).lines)

    def line_count(self, path: str) -> int:
        if self._is_version_1:
            return len(self.lines(path))
        query = "SELECT length(line_rows) FROM speech WHERE video = ?"
        return self._database.execute(query, (self._id(path),)).fetchone()[0] // LINE.itemsize

    def thumbnail(self, path: str, shot: int) -> bytes:
        """A JPEG; empty if the video has left the index."""
        query = "SELECT jpeg FROM thumbnails WHERE video = ? AND shot = ?"
        row = self._database.execute(query, (self._id(path), shot)).fetchone()
        return row[0] if row else b""

    def analysis(self, entry: Entry) -> Analysis:
        video = (self._id(entry.path),)
        vectors = self._database.execute("SELECT kind, rows FROM vectors WHERE video = ?", video)
        jpegs = self._database.execute("SELECT jpeg FROM thumbnails WHERE video = ? ORDER BY shot", video)
        return Analysis(entry.origin, self.shots(entry.path), dict(vectors), [row[0] for row in jpegs])

    def transcriber(self, content: str) -> str | None:
        query = "SELECT transcriber FROM transcripts WHERE content = ?"
        row = self._database.execute(query, (content,)).fetchone()
        return row[0] if row else None

    def transcript(self, content: str) -> Transcript | None:
        query = "SELECT transcriber, lines FROM transcripts WHERE content = ?"
        row = self._database.execute(query, (content,)).fetchone()
        return Transcript(row[0], parse_lines(row[1])) if row else None


class IndexFile:
    """The file in an index's folder. Only a write creates it, or moves it to the current format."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = local_path(folder)
        self._file = self.folder / "index.sqlite"

    def exists(self) -> bool:
        return self._file.is_file()

    @contextlib.contextmanager
    def reading(self, *, missing_ok: bool = False) -> Iterator[Snapshot]:
        """Writers wait until the block ends. With `missing_ok`, no index reads as an empty one."""
        if self.exists():
            with transaction(self._file, SCHEMA, FORMAT_VERSION, read_as_is=[1]) as database:
                yield Snapshot(database)
        elif missing_ok:
            with contextlib.closing(sqlite3.connect(":memory:")) as database:
                database.executescript(SCHEMA)
                yield Snapshot(database)
        else:
            raise InputError(
                f"{self.folder}: no index here; make one with `lgss index VIDEO --index {self.folder}`"
            )

    @contextlib.contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        migrations = {1: index_format.migrate_version_1}
        with transaction(self._file, SCHEMA, FORMAT_VERSION, write=True, migrations=migrations) as database:
            yield database
            database.execute("UPDATE revision SET token = hex(randomblob(8))")

    def entries(self) -> list[Entry]:
        """By path; none if there is no index yet."""
        with self.reading(missing_ok=True) as snapshot:
            return snapshot.entries()

    def require_encoder(self, stored: str | None, encoder: str) -> None:
        if stored is not None and not same_encoder(stored, encoder):
            raise InputError(
                f"{self.folder}: was made with another encoder ({stored}, not {encoder}); "
                "pass the same --weights search=NAME, or make a new index"
            )

    def put(
        self, entry: Entry, analysis: Analysis, lines: Sequence[Line], moved_from: str | None = None
    ) -> None:
        """Adds a video, in place of any at its path or at `moved_from`."""
        speech = Speech.of(lines, analysis.shots)
        row = (_stored(entry.path), _stored(entry.found_at), *entry[2:], analysis.shots.tobytes())
        columns = (*Entry._fields, "shots")
        insert = f"INSERT INTO videos ({', '.join(columns)}) VALUES ({', '.join('?' for _ in columns)})"
        with self._writing() as database:
            _delete(database, [entry.path, moved_from or entry.path])
            self.require_encoder(Snapshot(database).encoder(), entry.encoder)
            others = database.execute("SELECT total(shot_count) FROM videos").fetchone()[0]
            if others + entry.shot_count > MAX_SHOTS:
                raise InputError(f"{self.folder}: is at the limit of {MAX_SHOTS:,} shots")
            video = database.execute(insert, row).lastrowid
            database.execute("INSERT INTO speech VALUES (?, ?, ?, ?)", (video, *speech))
            vectors = ((video, kind, rows) for kind, rows in analysis.vectors.items())
            database.executemany("INSERT INTO vectors VALUES (?, ?, ?)", vectors)
            thumbnails = ((video, shot, jpeg) for shot, jpeg in enumerate(analysis.thumbnails))
            database.executemany("INSERT INTO thumbnails VALUES (?, ?, ?)", thumbnails)

    def put_whereabouts(self, path: str, found_at: str, disk: str) -> None:
        with self._writing() as database:
            query = "UPDATE videos SET found_at = ?, disk = ? WHERE path = ?"
            database.execute(query, (_stored(found_at), disk, _stored(path)))

    def put_transcript(self, content: str, transcript: Transcript) -> None:
        with self._writing() as database:
            row = (content, transcript.transcriber, json.dumps(transcript.lines))
            database.execute("INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?)", row)

    def remove(self, entries: Sequence[Entry], *, with_transcripts: bool = False) -> None:
        """A transcript that a copy of the video still uses stays in any case."""
        with self._writing() as database:
            _delete(database, [entry.path for entry in entries])
            if with_transcripts:
                unused = "NOT EXISTS (SELECT 1 FROM videos WHERE videos.content = transcripts.content)"
                contents = [(entry.content,) for entry in entries]
                database.executemany(f"DELETE FROM transcripts WHERE content = ? AND {unused}", contents)


def _delete(database: sqlite3.Connection, paths: Iterable[str]) -> None:
    database.executemany("DELETE FROM videos WHERE path = ?", [(_stored(path),) for path in paths])


def _stored(path: str) -> str | bytes:
    """SQLite's text is UTF-8, which the names on an old disk need not be."""
    try:
        path.encode()
    except UnicodeEncodeError:
        return os.fsencode(path)
    return path
