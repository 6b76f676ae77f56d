"""Keeping an index in step with videos and folders."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from lgss_jax.errors import InputError
from lgss_jax.retrieval import disks
from lgss_jax.retrieval.index_file import Entry, IndexFile
from lgss_jax.retrieval.indexer import Change, Indexer
from lgss_jax.retrieval.names import VideoNames
from lgss_jax.retrieval.shot_choices import ShotChoices
from lgss_jax.scenes.model import SceneModel
from lgss_jax.support.inputs import files_in

Report = Callable[[Change], None]


def update_index(
    inputs: Iterable[str | Path] | str | Path,
    index: str | Path,
    model: SceneModel | str | Path = "default",
    *,
    transcribe: bool = False,
    thorough: bool = False,
    sensitivity: float | None = None,
    min_shot_length: float | None = None,
    crop: Sequence[float] | None = None,
    weights: Mapping[str, str] | None = None,
    report: Report | None = None,
) -> list[Change]:
    """Indexes videos, and folders at any depth. Videos that were deleted from those folders are removed.

    Args:
      index: The index's folder, which is made if need be.
      model: The model that finds scenes, or its workdir or file.
      transcribe: Also index speech, with Whisper.
      thorough: Describe every shot by three frames, not only the long ones.
      sensitivity, min_shot_length, crop: As for `extract`. With None, a video keeps what it was indexed with.
      weights: Maps roles to models' names or folders.
      report: Called with each change as it is made.

    Returns:
      What became of each video. One that cannot be indexed is "failed", and does not stop the others.

    Raises:
      InputError: The index cannot be read, or was made with another encoder.
    """
    paths = [Path(inputs)] if isinstance(inputs, str | Path) else [Path(path) for path in inputs]
    file = IndexFile(index)
    choices = ShotChoices(sensitivity, min_shot_length, crop)
    run = _Run(file, Indexer(file, model, weights or {}, choices, transcribe=transcribe, thorough=thorough))
    return _reported(run.changes(paths), report)


def index_video(
    video: str | Path,
    index: str | Path,
    model: SceneModel | str | Path = "default",
    *,
    transcribe: bool = False,
    thorough: bool = False,
    sensitivity: float | None = None,
    min_shot_length: float | None = None,
    crop: Sequence[float] | None = None,
    weights: Mapping[str, str] | None = None,
) -> Change:
    """Adds or updates one video, with the arguments of `update_index`.

    Returns:
      Its "status" (added, updated, moved or unchanged), and how many "shots", "scenes" and "cues" it has.

    Raises:
      InputError: The video or the index cannot be read, or the index was made with another encoder.
    """
    choices = ShotChoices(sensitivity, min_shot_length, crop)
    indexer = Indexer(
        IndexFile(index), model, weights or {}, choices, transcribe=transcribe, thorough=thorough
    )
    return indexer.update(Path(video), _located(Path(video)))


def remove_videos(
    names: Iterable[str | Path], index: str | Path, *, report: Report | None = None
) -> list[Change]:
    """Removes videos and their transcripts. The files need not exist any more.

    Args:
      names: Each a video's path or name, or a folder for all videos that were indexed in it.
      report: Called with each change.

    Returns:
      A change for each video, and a "failed" one for each name that fits no video, or several.

    Raises:
      InputError: The index cannot be read or written.
    """
    file = IndexFile(index)
    entries = file.entries()
    known, by_folder = VideoNames.of(entries, file.folder), _by_folder(entries)
    chosen: list[Entry] = []
    changes: list[Change] = []
    for name in names:
        try:
            found = by_folder.get(Path(name).resolve()) or [entries[known.find(name)]]
        except InputError as error:
            changes.append(Change(video=str(name), status="failed", error=error))
        else:
            chosen += found
            changes += [Change(video=entry.path, status="removed") for entry in found]
    if chosen:
        file.remove(chosen, with_transcripts=True)
    return _reported(changes, report)


def remove_video(video: str | Path, index: str | Path) -> Change:
    """Removes one video and its transcript, by path or name; the file need not exist any more.

    Raises:
      InputError: The index holds no such video, or several.
    """
    file = IndexFile(index)
    entries = file.entries()
    entry = entries[VideoNames.of(entries, file.folder).find(video)]
    file.remove([entry], with_transcripts=True)
    return Change(video=entry.path, status="removed")


def _reported(changes: Iterable[Change], report: Report | None) -> list[Change]:
    done = []
    for change in changes:
        done.append(change)
        if report:
            report(change)
    return done


def _by_folder(entries: Iterable[Entry]) -> dict[Path, list[Entry]]:
    """The entries that were met in each folder, at any depth."""
    inside: dict[Path, list[Entry]] = {}
    for entry in entries:
        for folder in Path(entry.found_at).parents:
            inside.setdefault(folder, []).append(entry)
    return inside


class _Run:
    """One pass over some inputs, which remembers the videos that it has met."""

    def __init__(self, index: IndexFile, indexer: Indexer) -> None:
        self._index, self._indexer = index, indexer
        entries = index.entries()
        self._disk_by_path = {entry.path: entry.disk for entry in entries}
        self._known_folders = set(_by_folder(entries))
        self._seen: set[str] = set()

    def changes(self, inputs: list[Path]) -> Iterator[Change]:
        folders = set()
        for path in inputs:
            if os.path.isdir(path) or path.resolve() in self._known_folders:  # noqa: PTH112 - never raises
                folders.add(path.resolve())
                yield from self._update_folder(path)
            else:
                yield self._update(path, _located(path))
        # Last of all, since a video that has left one folder may turn up in another.
        yield from self._sweep(folders)

    def _update_folder(self, folder: Path) -> Iterator[Change]:
        resolved = folder.resolve()
        try:
            videos = files_in(folder)
        except (InputError, OSError) as error:
            if resolved not in self._known_folders or isinstance(error, PermissionError):
                yield Change(video=str(folder), status="failed", error=error)
            return
        for video in sorted(videos, key=Path.is_symlink):  # A file comes before any link to it.
            path = str(video.resolve())
            is_broken_link = path in self._disk_by_path and disks.is_offline(path)
            if path not in self._seen and not is_broken_link:
                yield self._update(video, resolved / video.relative_to(folder))

    def _update(self, video: Path, found_at: Path) -> Change:
        path = str(video.resolve())
        try:
            change = self._indexer.update(video, found_at)
        except (InputError, OSError) as error:
            return Change(video=path, status="failed", error=error)
        self._seen.add(path)
        return change

    def _sweep(self, folders: set[Path]) -> Iterator[Change]:
        """Removes the videos that were deleted from these folders, and reports those out of reach."""
        unmounted = set(filter(disks.looks_unmounted, folders))
        # Some disks get a new id whenever they are mounted. One is there if another of its videos is.
        present_disks = {self._disk_by_path.get(path) for path in self._seen} - {""}
        deleted = []
        for entry in self._index.entries() if folders else []:
            if entry.path in self._seen or folders.isdisjoint(parents := Path(entry.found_at).parents):
                continue
            if unmounted.isdisjoint(parents) and _was_deleted(entry, entry.disk in present_disks):
                deleted.append(entry)
            elif disks.is_offline(entry.path):
                yield Change(video=entry.path, status="offline")
        if deleted:
            self._index.remove(deleted)
        yield from (Change(video=entry.path, status="removed") for entry in deleted)


def _was_deleted(entry: Entry, disk_is_present: bool) -> bool:
    if disks.is_missing(entry.path):
        return disk_is_present or disks.is_mounted(entry)
    # The file is there, but the link that led to it may be gone, or lead elsewhere.
    return os.path.realpath(entry.found_at) != os.path.realpath(entry.path)


def _located(video: Path) -> Path:
    """Absolute, and still the link if it is one."""
    return video.parent.resolve() / video.name
