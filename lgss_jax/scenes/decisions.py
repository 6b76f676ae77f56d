"""The labels file: a log of what labellers changed, in SQLite.

Nothing is ever removed from it. A change names a cut by its frame, and a video by its content, so it
outlives a change of shot detector and a move of the file.
"""

import contextlib
import dataclasses
import json
import sqlite3
import uuid
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Int

from lgss_jax.support.database import transaction

FORMAT_VERSION = 3
_SCHEMA_2 = """
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY, video TEXT NOT NULL, labeller TEXT NOT NULL, action TEXT NOT NULL,
    kind TEXT NOT NULL, frame INTEGER NOT NULL, value, undone INTEGER NOT NULL DEFAULT 0,
    made TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP);
CREATE INDEX IF NOT EXISTS changes_by_video ON changes (video, action);
CREATE TABLE IF NOT EXISTS videos (
    video TEXT PRIMARY KEY, name TEXT NOT NULL, frames INTEGER NOT NULL, shots TEXT)
"""
_FROM_VERSION_1 = f"""
{_SCHEMA_2};
INSERT INTO changes (id, video, labeller, action, kind, frame, value, undone, made)
    SELECT id, video, labeller, 'decision ' || id, 'label', frame, label, undone, made FROM decisions;
DROP TABLE decisions
"""
_FROM_VERSION_2 = "ALTER TABLE videos ADD COLUMN crop TEXT"
_SCHEMA = f"{_SCHEMA_2}; {_FROM_VERSION_2}"
_MIGRATIONS = {1: _FROM_VERSION_1, 2: _FROM_VERSION_2}

Kind = Literal["label", "hold", "pin", "title", "add_cut", "remove_cut", "move_cut"]


class Change(NamedTuple):
    """One entry of the log. A cut's `frame` is the first of the shot after it.

    The `value` of each kind:
      label: 1 for a boundary, 0 for the same scene, -1 for unsure, None to clear it.
      hold: The cut where two scenes were merged. While that is labelled 0, the model may not put the
        boundary here instead. Nobody has judged this cut, so it is no label.
      pin: 1 where a named scene starts, None to clear it. The model may not take this boundary away.
        It is no label either.
      title: The title of the scene that has `frame` in it, None to clear it.
      add_cut, remove_cut: None.
      move_cut: The cut's new frame.
    """

    kind: Kind
    frame: int
    value: int | str | None = None


class LastChange(NamedTuple):
    """Where a labeller left off, and when (UTC, as text that sorts)."""

    frame: int
    made: str


class KnownVideo(NamedTuple):
    """What the file knows of a video. `shots` and `crop` are those that it was reviewed with, if given."""

    name: str
    frames: int
    shots: Int[np.ndarray, "shot 2"] | None
    crop: Sequence[float] | None = None


@dataclasses.dataclass
class Work:
    """Where one video's changes lead. Labels, holds, pins and titles are each labeller's own.

    The shots are shared, since labellers' votes can be compared only on the same shots.
    """

    labels: dict[str, dict[int, int]] = dataclasses.field(default_factory=lambda: defaultdict(dict))
    holds: dict[str, dict[int, int]] = dataclasses.field(default_factory=lambda: defaultdict(dict))
    pins: dict[str, set[int]] = dataclasses.field(default_factory=lambda: defaultdict(set))
    titles: dict[str, dict[int, str]] = dataclasses.field(default_factory=lambda: defaultdict(dict))
    added: set[int] = dataclasses.field(default_factory=set)
    removed: set[int] = dataclasses.field(default_factory=set)
    menders: set[str] = dataclasses.field(default_factory=set)

    @property
    def labellers(self) -> list[str]:
        """Everyone who has left a label, a title or a mended shot."""
        marks = [*self.labels.items(), *self.titles.items()]
        return sorted({name for name, own in marks if own} | self.menders)

    def apply(self, labeller: str, change: Change) -> None:
        match change:
            case ("label", frame, int(label)):
                self.labels[labeller][frame] = label
            case ("label", frame, None):
                self.labels[labeller].pop(frame, None)
            case ("hold", frame, int(merged)):
                self.holds[labeller][frame] = merged
            case ("pin", frame, 1):
                self.pins[labeller].add(frame)
            case ("pin", frame, None):
                self.pins[labeller].discard(frame)
            case ("title", frame, str(title)):
                self.titles[labeller][frame] = title
            case ("title", frame, None):
                self.titles[labeller].pop(frame, None)
            case ("add_cut", frame, _):
                self.menders.add(labeller)
                self.added.add(frame)
                self.removed.discard(frame)
            case ("remove_cut", frame, _):
                self.menders.add(labeller)
                self.removed.add(frame)
                self.added.discard(frame)
            case ("move_cut", frame, int(target)):
                self.apply(labeller, Change("remove_cut", frame))
                self.apply(labeller, Change("add_cut", target))
                self._follow_cut(frame, target)

    def _follow_cut(self, frame: int, target: int) -> None:
        """Everyone's labels, holds and pins move with a cut, and titles stay on their side of it."""

        def followed(cut: int) -> int:
            return target if cut == frame else cut

        for labeller, holds in self.holds.items():
            self.holds[labeller] = {followed(cut): followed(merged) for cut, merged in holds.items()}
        for labeller, pins in self.pins.items():
            self.pins[labeller] = {followed(cut) for cut in pins}
        for labels in self.labels.values():
            if frame in labels:
                labels[target] = labels.pop(frame)
        for titles in self.titles.values():
            for passed in [at for at in titles if min(frame, target) <= at < max(frame, target)]:
                titles[target if target > frame else target - 1] = titles.pop(passed)


class Labels:
    """A labels file, which is made on first use. `video` is always a content id.

    Every method raises `InputError` if the file is not a labels file, or is of a later release.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def _open(self, *, write: bool = False) -> contextlib.AbstractContextManager[sqlite3.Connection]:
        write = write or not self.path.exists()
        return transaction(self.path, _SCHEMA, FORMAT_VERSION, write=write, migrations=_MIGRATIONS)

    def record(self, video: str, labeller: str, action: str, changes: Sequence[Change]) -> None:
        """Stores changes that are undone together. An action that is already there is not stored again."""
        with self._open(write=True) as database:
            query = "SELECT 1 FROM changes WHERE video = ? AND action = ?"
            if database.execute(query, (video, action)).fetchone():
                return
            database.executemany(
                "INSERT INTO changes (video, labeller, action, kind, frame, value) VALUES (?, ?, ?, ?, ?, ?)",
                [(video, labeller, action, *change) for change in changes],
            )

    def has_action(self, video: str, action: str) -> bool:
        with self._open() as database:
            query = "SELECT 1 FROM changes WHERE video = ? AND action = ?"
            return database.execute(query, (video, action)).fetchone() is not None

    def decide(self, video: str, labeller: str, frame: int, label: int | None) -> str:
        """Labels one cut. Returns the action, once it is on disk."""
        action = uuid.uuid4().hex
        self.record(video, labeller, action, [Change("label", frame, label)])
        return action

    def undo(self, video: str, labeller: str, action: str, undone: bool = True) -> None:
        """Takes back one of the labeller's own actions, or with `undone=False` brings it back."""
        with self._open(write=True) as database:
            query = "UPDATE changes SET undone = ? WHERE video = ? AND labeller = ? AND action = ?"
            database.execute(query, (undone, video, labeller, action))

    def work(self, video: str) -> Work:
        """Replays the video's changes."""
        work = Work()
        with self._open() as database:
            query = (
                "SELECT labeller, kind, frame, value FROM changes WHERE video = ? AND NOT undone ORDER BY id"
            )
            for labeller, kind, frame, value in database.execute(query, (video,)):
                work.apply(labeller, Change(kind, frame, value))
        return work

    def last_change(self, video: str, labeller: str) -> LastChange | None:
        with self._open() as database:
            row = database.execute(
                "SELECT frame, made FROM changes WHERE video = ? AND labeller = ? AND NOT undone "
                "ORDER BY id DESC LIMIT 1",
                (video, labeller),
            ).fetchone()
        return LastChange(*row) if row else None

    def describe_video(self, video: str, known: KnownVideo) -> None:
        """Notes what a video is. A shot list or a crop noted earlier stays, unless another is given."""
        shots = None if known.shots is None else json.dumps(known.shots.tolist())
        crop = None if known.crop is None else json.dumps(known.crop)
        with self._open(write=True) as database:
            database.execute(
                "INSERT INTO videos VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET name = excluded.name, "
                "frames = excluded.frames, shots = coalesce(excluded.shots, shots), "
                "crop = coalesce(excluded.crop, crop)",
                (video, known.name.encode(errors="replace").decode(), known.frames, shots, crop),
            )

    def known_video(self, video: str) -> KnownVideo | None:
        """None for a video that was last reviewed with format 1, or never."""
        with self._open() as database:
            row = database.execute("SELECT * FROM videos WHERE video = ?", (video,)).fetchone()
        if row is None:
            return None
        shots = row["shots"] and np.array(json.loads(row["shots"]))
        return KnownVideo(row["name"], row["frames"], shots, row["crop"] and json.loads(row["crop"]))

    def crop(self, video: str) -> Sequence[float] | None:
        """The part of the picture that the video was reviewed with, if one was given."""
        known = self.known_video(video)
        return known.crop if known else None

    def videos(self) -> list[str]:
        """The videos that have changes."""
        with self._open() as database:
            return [row["video"] for row in database.execute("SELECT DISTINCT video FROM changes")]
