"""Bringing one video's entry up to date, with no more work than its changes call for."""

import functools
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

import numpy as np

from lgss_jax.errors import InputError
from lgss_jax.features.cache import content_id
from lgss_jax.features.encoders.checkpoint import Checkpoint
from lgss_jax.features.weights import Weights
from lgss_jax.retrieval import disks
from lgss_jax.retrieval.analysis import analyse, method_digest, with_own_subtitles
from lgss_jax.retrieval.index_file import Analysis, Entry, IndexFile, Snapshot, Transcript
from lgss_jax.retrieval.lines import TRANSCRIBED, Line
from lgss_jax.retrieval.old_transcripts import recover_transcript
from lgss_jax.retrieval.shot_choices import ShotChoices, method_with, settings_in
from lgss_jax.retrieval.transcription import transcribe
from lgss_jax.scenes.model import SceneModel
from lgss_jax.shots.settings import DEFAULT_SETTINGS, ShotSettings
from lgss_jax.support.progress import log
from lgss_jax.video.sidecars import subtitle_files
from lgss_jax.video.subtitles import Cue

Status = Literal["added", "updated", "moved", "unchanged", "removed", "offline", "failed"]


class Change(TypedDict):
    """What became of one video. The counts are given if it is there, and `error` if it failed."""

    video: str
    status: Status
    shots: NotRequired[int]
    scenes: NotRequired[int]
    cues: NotRequired[int]
    error: NotRequired[Exception]


class Indexer:
    """Holds what all videos of one run share. The arguments are those of `update_index`."""

    def __init__(
        self,
        index: IndexFile,
        model: SceneModel | str | Path,
        weights: Mapping[str, str],
        choices: ShotChoices,
        *,
        transcribe: bool,
        thorough: bool,
    ) -> None:
        choices.applied_to(DEFAULT_SETTINGS)  # A bad one is refused once, not for each video.
        self._index, self._weights, self._choices, self._thorough = index, weights, choices, thorough
        self._model = model if isinstance(model, SceneModel) else SceneModel.load(model)
        self._digest = method_digest(self._model, weights)
        self._whisper: Checkpoint | None = (
            Weights(weights).open("transcriber", "whisper") if transcribe else None
        )
        # This reads its weights, so missing ones are reported once, and not after each video's analysis.
        self._transcriber = self._whisper.identity if self._whisper else None
        self._left_behind: dict[str, list[Entry]] = {}
        self._unmounted: dict[tuple[str, str], Entry] = {}  # By content, and path on the disk.
        self._disk_of = functools.cache(disks.disk_of)
        with index.reading(missing_ok=True) as snapshot:
            self._stored_encoder = snapshot.encoder()
        if self._stored_encoder is not None:
            index.require_encoder(self._stored_encoder, self._siglip.identity)

    @functools.cached_property
    def _siglip(self) -> Checkpoint:
        return Weights(self._weights).open("search", "siglip", made_by=self._stored_encoder)

    def update(self, video: Path, found_at: Path) -> Change:
        """Adds or updates a video. An unchanged one costs a look at its size and dates."""
        path = video.resolve()
        with self._index.reading(missing_ok=True) as snapshot:
            entry = snapshot.entry_at(str(path))
            change = (
                _change(snapshot, entry, "unchanged")
                if entry and self._is_fresh(snapshot, entry, video)
                else None
            )
        if not entry or not change:
            return self._refresh(video, found_at, entry)
        whereabouts = str(found_at), self._disk_of(path.parent)
        if (entry.found_at, entry.disk) != whereabouts:
            self._index.put_whereabouts(entry.path, *whereabouts)
        return change

    def _is_fresh(self, snapshot: Snapshot, entry: Entry, video: Path) -> bool:
        transcriber = snapshot.transcriber(entry.content)
        if self._whisper and transcriber != self._transcriber:
            return False
        method = method_with(self._digest, self._settings(entry))
        if entry.method != method or (self._thorough and not entry.thorough):
            return False
        return video.is_file() and entry.stamp == _stamp(_file_dates(video), transcriber)

    def _settings(self, entry: Entry | None) -> ShotSettings:
        return self._choices.applied_to(settings_in(entry.method) if entry else DEFAULT_SETTINGS)

    def _refresh(self, video: Path, found_at: Path, at_path: Entry | None) -> Change:
        path = video.resolve()
        dates = _file_dates(video) if video.is_file() else []  # First, so that a change meanwhile is noticed.
        content = content_id(video)
        earlier = at_path if at_path and at_path.content == content else self._moved_entry(content, path)
        settings = self._settings(earlier or at_path)
        analysis, cues, thorough = self._analysis(video, content, at_path, settings)
        whisper = self._whisper or self._earlier_whisper(at_path, content)
        lines, transcriber = self._lines(video, content, analysis, cues, earlier, whisper)
        entry = Entry(
            path=str(path),
            found_at=str(found_at),
            disk=self._disk_of(path.parent),
            stamp=_stamp(dates, transcriber),
            content=content,
            encoder=self._siglip.identity,
            method=method_with(self._digest, settings),
            thorough=thorough,
            origin=analysis.origin,
            shot_count=len(analysis.shots),
        )
        status: Status = "updated" if earlier or at_path else "added"
        if earlier and self._holds(earlier, entry, analysis, lines):
            status = "unchanged" if earlier.path == entry.path else "moved"
        self._index.put(entry, analysis, lines, moved_from=earlier.path if earlier else None)
        with self._index.reading() as snapshot:
            return _change(snapshot, entry, status)

    def _moved_entry(self, content: str, path: Path) -> Entry | None:
        """Claims the entry of a file with this content that is no longer where it was.

        Of several copies it is the first with this name, since videos come in the order of their paths. One
        whose disk is not mounted counts only if it lay in the same place on it: that disk is now here.
        """
        if content not in self._left_behind:
            with self._index.reading(missing_ok=True) as snapshot:
                twins = snapshot.entries_with(content)
            self._left_behind[content] = sorted(filter(_has_left, twins), key=lambda twin: Path(twin.path))
            for twin in filter(_is_unmounted, twins):
                self._unmounted[content, disks.path_on(twin.disk, Path(twin.path))] = twin
        if remounted := self._unmounted.pop((content, disks.path_on(self._disk_of(path.parent), path)), None):
            return remounted
        while left := self._left_behind[content]:
            entry = next((twin for twin in left if twin.path.endswith(os.sep + path.name)), left[0])
            left.remove(entry)
            with self._index.reading() as snapshot:
                if snapshot.entry_at(entry.path) == entry:  # Else another file has taken its place meanwhile.
                    return entry
        return None

    def _analysis(
        self, video: Path, content: str, at_path: Entry | None, settings: ShotSettings
    ) -> tuple[Analysis, list[Cue], bool]:
        """That of a like file or a new one; the subtitles; and whether it is thorough, which it stays."""
        with self._index.reading(missing_ok=True) as snapshot:
            thorough = self._thorough or bool(at_path and at_path.thorough) or snapshot.has_thorough(content)
            twin = snapshot.entry_made_by(content, method_with(self._digest, settings), thorough)
            known = snapshot.analysis(twin) if twin else None
        reused = known and with_own_subtitles(known, video, self._model, self._weights, settings)
        made = reused or analyse(video, self._model, self._siglip, self._weights, settings, thorough=thorough)
        return *made, thorough

    def _earlier_whisper(self, at_path: Entry | None, content: str) -> Checkpoint | None:
        """What transcribed a file before it changed. Even a new title in its tags would lose the words."""
        with self._index.reading(missing_ok=True) as snapshot:
            made_by = snapshot.transcriber(at_path.content) if at_path else None
            if made_by is None or snapshot.transcriber(content) is not None:
                return None
        return Weights(self._weights).open("transcriber", "whisper", made_by=made_by)

    def _lines(
        self,
        video: Path,
        content: str,
        analysis: Analysis,
        cues: list[Cue],
        earlier: Entry | None,
        whisper: Checkpoint | None,
    ) -> tuple[list[Line], str | None]:
        """The subtitles and then the transcript, and what made that. Once made, it stays unasked."""
        seconds = float(analysis.shots["end"][-1])
        if late := sum(cue.start >= seconds for cue in cues):
            log.warning(
                "%s: %d subtitle line(s) start after its end, and count for its last shot", video, late
            )
        subtitles = [Line(cue.start, cue.end, cue.text, track=cue.track) for cue in cues]
        with self._index.reading(missing_ok=True) as snapshot:
            stored = snapshot.transcript(content)
            is_released = earlier and not earlier.method and snapshot.entry_at(earlier.path)
            scene_texts = snapshot.lines(earlier.path) if earlier and is_released else []
        transcript = stored
        if whisper and (not stored or stored.transcriber != whisper.identity):
            transcript = Transcript(whisper.identity, transcribe(video, analysis.origin, seconds, whisper))
        elif scene_texts and not stored:
            transcript = recover_transcript(video, content, scene_texts, subtitles)
        if not transcript:
            return subtitles, None
        if transcript != stored:
            self._index.put_transcript(content, transcript)
        heard = [line._replace(track=TRANSCRIBED) for line in transcript.lines]
        return subtitles + heard, transcript.transcriber

    def _holds(self, earlier: Entry, entry: Entry, analysis: Analysis, lines: list[Line]) -> bool:
        """Whether the earlier entry has these very shots, scenes and lines."""
        with self._index.reading() as snapshot:
            if earlier.thorough != entry.thorough or not snapshot.entry_at(earlier.path):
                return False
            same_shots = np.array_equal(snapshot.shots(earlier.path), analysis.shots)
            return same_shots and _untracked(snapshot.lines(earlier.path)) == _untracked(lines)


def _untracked(lines: list[Line]) -> list[Line]:
    """Subtitles that are renamed with their video are still the same."""
    return [line._replace(track="") for line in lines]


def _change(snapshot: Snapshot, entry: Entry, status: Status) -> Change:
    scenes = int(snapshot.shots(entry.path)["scene"][-1]) + 1
    cues = snapshot.line_count(entry.path)
    return Change(video=entry.path, status=status, shots=entry.shot_count, scenes=scenes, cues=cues)


def _is_unmounted(entry: Entry) -> bool:
    return bool(entry.disk) and disks.is_missing(entry.path) and not disks.is_mounted(entry)


def _has_left(entry: Entry) -> bool:
    """A video on a disk that is not mounted may still be there, so a file like it is a copy."""
    if disks.is_missing(entry.path):
        return not _is_unmounted(entry)
    try:
        return content_id(Path(entry.path)) != entry.content
    except (InputError, OSError):
        return False


def _file_dates(video: Path) -> list[tuple[str, int, int, int]]:
    """Name, size and dates of a video and its subtitles. An editor can put mtime back, but not ctime."""
    statuses = [(file.name, file.stat()) for file in (video, *subtitle_files(video)) if file.exists()]
    return [(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for name, status in statuses]


def _stamp(dates: list[tuple[str, int, int, int]], transcriber: str | None) -> str:
    return hashlib.sha256(repr((dates, transcriber)).encode()).hexdigest()[:32]
