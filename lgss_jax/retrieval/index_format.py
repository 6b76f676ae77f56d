"""The index's tables and arrays, and the step from format version 1."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int8, Shaped

from lgss_jax.retrieval.lines import Line, tabulate
from lgss_jax.support.vectors import unit_length

FORMAT_VERSION = 2

# `scale` turns an embedding's 8-bit codes back into a vector of unit length.
SHOT = np.dtype([("start", "<f8"), ("end", "<f8"), ("scene", "<i4"), ("scale", "<f4")])
EXTRA_FRAME = np.dtype([("shot", "<i4"), ("scale", "<f4")])
ShotRows = Shaped[np.ndarray, " shot"]

_VIDEO_COLUMNS = """
    id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT UNIQUE, found_at TEXT, disk TEXT, stamp TEXT,
    content TEXT, encoder TEXT, method TEXT, thorough INTEGER, origin REAL, shot_count INTEGER, shots BLOB
"""
_SINCE_VERSION_1 = """
CREATE TABLE vectors (
    video INTEGER REFERENCES videos ON DELETE CASCADE, kind TEXT, rows BLOB, PRIMARY KEY (video, kind));
CREATE TABLE thumbnails (
    video INTEGER REFERENCES videos ON DELETE CASCADE, shot INTEGER, jpeg BLOB, PRIMARY KEY (video, shot))
"""
_SINCE_VERSION_2 = (
    # With the counts, so that their sum is had without reading any video's shots.
    "CREATE INDEX videos_by_content ON videos (content, thorough, shot_count)",
    """CREATE TABLE speech (
        video INTEGER PRIMARY KEY REFERENCES videos ON DELETE CASCADE,
        line_rows BLOB, word_rows BLOB, lines TEXT)""",
    # By content, so that a transcript outlives its video's moves, whatever order they are seen in.
    "CREATE TABLE transcripts (content TEXT PRIMARY KEY, transcriber TEXT, lines TEXT)",
    "CREATE TABLE revision AS SELECT hex(randomblob(8)) AS token",
)
SCHEMA = ";".join([f"CREATE TABLE videos ({_VIDEO_COLUMNS})", _SINCE_VERSION_1, *_SINCE_VERSION_2])

# An empty method is never the current one, so such a video is analysed again at its next update.
_VERSION_1_VIDEOS = """
SELECT id, path, path AS found_at, '' AS disk, '' AS stamp, content, encoder, '' AS method, 0 AS thorough,
    0.0 AS origin, shot_count, shots FROM main.videos
"""


class Speech(NamedTuple):
    """One video's lines as they are stored: as JSON, and as `LINE` and `WORD` rows."""

    line_rows: bytes
    word_rows: bytes
    lines: str

    @classmethod
    def of(cls, lines: Sequence[Line], shots: ShotRows) -> "Speech":
        line_rows, word_rows = tabulate(lines, shots["start"])
        return cls(line_rows.tobytes(), word_rows.tobytes(), json.dumps(lines))


def parse_lines(text: str) -> list[Line]:
    return [Line(*fields) for fields in json.loads(text)]


def quantise(
    embeddings: Float[np.ndarray, "row width"],
) -> tuple[Int8[np.ndarray, "row width"], Float[np.ndarray, " row"]]:
    """8-bit codes of the unit vectors, and each row's scale."""
    unit = unit_length(embeddings)
    scales = (np.abs(unit).max(axis=1) / 127 + 1e-12).astype(np.float32)
    return np.round(unit / scales[:, None]).astype(np.int8), scales


def version_1_speech(database: sqlite3.Connection, video: int) -> Speech:
    """Version 1 kept each scene's words, without their times."""
    blob, texts = database.execute("SELECT shots, texts FROM main.videos WHERE id = ?", (video,)).fetchone()
    shots, scene_texts = np.frombuffer(blob, SHOT), json.loads(texts)
    edges = np.searchsorted(shots["scene"], np.arange(len(scene_texts) + 1))
    starts, ends = shots["start"][edges[:-1]].tolist(), shots["end"][edges[1:] - 1].tolist()
    scenes = zip(starts, ends, scene_texts, strict=True)
    return Speech.of([Line(start, end, text, timed=False) for start, end, text in scenes if text], shots)


def view_version_1(database: sqlite3.Connection) -> None:
    """Lets this connection read version 1 as version 2, but for `speech`. The file is not touched."""
    database.execute(f"CREATE TEMP VIEW videos AS {_VERSION_1_VIDEOS}")
    database.execute("CREATE TEMP VIEW revision AS SELECT group_concat(id || path) AS token FROM main.videos")
    database.execute("CREATE TEMP TABLE transcripts (content, transcriber, lines)")


def migrate_version_1(database: sqlite3.Connection) -> None:
    """`videos` is made anew, because version 1 allowed no two files with the same content."""
    videos = [row["id"] for row in database.execute("SELECT id FROM videos")]
    speech = [(video, *version_1_speech(database, video)) for video in videos]
    database.execute(f"CREATE TABLE migrated ({_VIDEO_COLUMNS})")
    database.execute(f"INSERT INTO migrated {_VERSION_1_VIDEOS}")
    database.execute("DROP TABLE videos")
    database.execute("ALTER TABLE migrated RENAME TO videos")
    for statement in _SINCE_VERSION_2:
        database.execute(statement)
    database.executemany("INSERT INTO speech VALUES (?, ?, ?, ?)", speech)
    database.execute("DELETE FROM vectors WHERE kind = 'words'")
