"""Labellers' decisions. They are never removed, and name a cut by its frame, so they outlive shot lists."""

import contextlib
import sqlite3
from pathlib import Path

import numpy as np
from jaxtyping import Int

from lgss_jax.features.extraction import Footage
from lgss_jax.support.database import transaction

FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE IF NOT EXISTS decisions (
    id INTEGER PRIMARY KEY, video TEXT NOT NULL, labeller TEXT NOT NULL, frame INTEGER NOT NULL,
    label INTEGER NOT NULL CHECK (label IN (-1, 0, 1)), undone INTEGER NOT NULL DEFAULT 0,
    made TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
CREATE INDEX IF NOT EXISTS by_video ON decisions (video, labeller)
"""
_SAME_CUT_FRAMES = 2


class Labels:
    """`video` is a content id, and `frame` the first of the shot after the cut. A label of -1 is "unsure"."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def _open(self, *, write: bool = False) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        return transaction(self.path, _SCHEMA, FORMAT_VERSION, write=write or not self.path.exists())

    def decide(self, video: str, labeller: str, frame: int, label: int) -> int:
        """Returns the decision's id once it is on disk."""
        with self._open(write=True) as database:
            query = "INSERT INTO decisions (video, labeller, frame, label) VALUES (?, ?, ?, ?) RETURNING id"
            return database.execute(query, (video, labeller, frame, label)).fetchall()[0][0]

    def undo(self, video: str, labeller: str, decision: int) -> None:
        with self._open(write=True) as database:
            query = "UPDATE decisions SET undone = 1 WHERE id = ? AND video = ? AND labeller = ?"
            database.execute(query, (decision, video, labeller))

    def current(self, video: str, labeller: str) -> dict[int, int]:
        """The labeller's latest label for each frame."""
        with self._open() as database:
            query = "SELECT frame, label FROM decisions WHERE video = ? AND labeller = ? AND NOT undone"
            return dict(map(tuple, database.execute(f"{query} ORDER BY id", (video, labeller))))

    def shots_of(self, footage: Footage) -> Int[np.ndarray, "shot 2"]:
        """The footage's shots, with every cut that anyone has labelled, even if it is no longer detected."""
        with self._open() as database:
            query = "SELECT DISTINCT frame FROM decisions WHERE video = ?"
            labelled = np.array([row[0] for row in database.execute(query, (footage.cache.content_id,))], int)
        found, end = footage.shots[1:, 0], footage.shots[-1, 1]
        lost = np.setdiff1d(labelled[labelled <= end], found)
        replaced = np.isin(
            found, lost[:, None] + np.arange(-_SAME_CUT_FRAMES, _SAME_CUT_FRAMES + 1)
        ) & ~np.isin(found, labelled)
        cuts = np.union1d(found[~replaced], lost)
        return np.stack([np.append(0, cuts), np.append(cuts - 1, end)], axis=1)
