"""The index on disk: one SQLite file, in which each video changes in one transaction."""

import contextlib
import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.errors import InputError
from lgss_jax.features.identity import same_encoder
from lgss_jax.retrieval.text import occurrences
from lgss_jax.support.database import transaction
from lgss_jax.support.vectors import unit_length

FORMAT_VERSION = 1
MAX_SHOTS = 5_000_000
SHOT = np.dtype([("start", "<f8"), ("end", "<f8"), ("scene", "<i4"), ("scale", "<f4")])
_SCHEMA = """
CREATE TABLE IF NOT EXISTS videos (
    id INTEGER PRIMARY KEY AUTOINCREMENT, content TEXT UNIQUE, path TEXT UNIQUE, encoder TEXT, recipe TEXT,
    shot_count INTEGER, shots BLOB, texts TEXT);
CREATE TABLE IF NOT EXISTS vectors (
    video INTEGER REFERENCES videos ON DELETE CASCADE, kind TEXT, rows BLOB, PRIMARY KEY (video, kind));
CREATE TABLE IF NOT EXISTS thumbnails (
    video INTEGER REFERENCES videos ON DELETE CASCADE, shot INTEGER, jpeg BLOB, PRIMARY KEY (video, shot))
"""


class Entry(NamedTuple):
    """One video. `recipe` changes whenever anything but its path does; `texts` has one per scene."""

    content: str
    path: str
    encoder: str
    recipe: str
    times: Float[np.ndarray, "shot 2"]
    scenes: Int[np.ndarray, " shot"]
    texts: list[str]
    embeddings: Float[np.ndarray, "shot width"]
    descriptors: Float[np.ndarray, "shot 238"]
    thumbnails: Sequence[bytes]


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._file = self.folder / "index.sqlite"

    def reading(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        if not self._file.is_file():
            raise InputError(
                f"{self.folder}: no index here; make one with `lgss index VIDEO --index {self.folder}`"
            )
        return transaction(self._file, _SCHEMA, FORMAT_VERSION)

    def _writing(self) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        return transaction(self._file, _SCHEMA, FORMAT_VERSION, write=True)

    def videos(self) -> list[dict[str, Any]]:
        if not self._file.is_file():
            return []
        with self.reading() as database:
            return list(
                map(
                    dict,
                    database.execute(
                        "SELECT id, content, path, encoder, recipe, shot_count FROM videos ORDER BY id"
                    ),
                )
            )

    def require_encoder(self, stored: str, encoder: str) -> None:
        if not same_encoder(stored, encoder):
            raise InputError(
                f"{self.folder}: was made with another encoder ({stored}, not {encoder}); "
                "pass the same --weights search=NAME, or make a new index"
            )

    def put(self, entry: Entry) -> None:
        """Adds a video, in place of any with its content or its path. Embeddings keep 8 bits a value."""
        unit = unit_length(entry.embeddings)
        shots = np.zeros(len(unit), SHOT)
        shots["start"], shots["end"] = entry.times.T
        shots["scene"], shots["scale"] = entry.scenes, np.abs(unit).max(axis=1) / 127 + 1e-12
        vectors = {
            "embedding": np.round(unit / shots["scale"][:, None]).astype("i1"),
            "descriptor": entry.descriptors.astype("<f2"),
            "words": occurrences(entry.texts),
        }
        with self._writing() as database:
            database.execute("DELETE FROM videos WHERE content = ? OR path = ?", (entry.content, entry.path))
            encoder, total = database.execute("SELECT max(encoder), total(shot_count) FROM videos").fetchone()
            self.require_encoder(encoder or entry.encoder, entry.encoder)
            if total + len(shots) > MAX_SHOTS:
                raise InputError(f"{self.folder}: is at the limit of {MAX_SHOTS:,} shots")
            row = (*entry[:4], len(shots), shots.tobytes(), json.dumps(entry.texts))
            video = database.execute("INSERT INTO videos VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", row).lastrowid
            database.executemany(
                "INSERT INTO vectors VALUES (?, ?, ?)", [(video, k, v.tobytes()) for k, v in vectors.items()]
            )
            database.executemany(
                "INSERT INTO thumbnails VALUES (?, ?, ?)",
                [(video, *shot) for shot in enumerate(entry.thumbnails)],
            )

    def move(self, content: str, path: str) -> None:
        with self._writing() as database:
            database.execute("DELETE FROM videos WHERE path = ? AND content != ?", (path, content))
            database.execute("UPDATE videos SET path = ? WHERE content = ?", (path, content))

    def remove(self, content: str) -> None:
        with self._writing() as database:
            database.execute("DELETE FROM videos WHERE content = ?", (content,))

    def thumbnail(self, path: str, shot: int) -> bytes:
        with self.reading() as database:
            query = "SELECT jpeg FROM thumbnails JOIN videos ON id = video WHERE path = ? AND shot = ?"
            return (database.execute(query, (path, shot)).fetchone() or [b""])[0]


def find_video(paths: Sequence[str], name: str | Path, index: Path) -> int:
    """The position of the video with this path, or else this file name, with or without its ending."""
    exact = str(Path(name).resolve())
    found = [n for n, path in enumerate(paths) if path == exact]
    found = found or [n for n, path in enumerate(paths) if str(name) in (Path(path).name, Path(path).stem)]
    if len(found) != 1:
        raise InputError(
            f"{index}: holds {len(found) or 'no'} videos called '{name}'"
            + "; give the whole path" * bool(found)
        )
    return found[0]
