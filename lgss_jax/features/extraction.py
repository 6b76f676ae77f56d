"""From a video to a `Film`. Shots are described in blocks, and each block is cached, so a rerun resumes."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from lgss_jax.features import audio
from lgss_jax.features.cache import VideoCache
from lgss_jax.features.modalities import DEFAULT_NAMES, THUMBNAIL, Modality, Rows, open_modalities
from lgss_jax.film import Film
from lgss_jax.shots import network
from lgss_jax.shots.detect import detect_shots
from lgss_jax.shots.lists import open_shot_list
from lgss_jax.shots.transitions import Shots, Transition
from lgss_jax.support.prefetch import prefetched
from lgss_jax.support.progress import progress_bar
from lgss_jax.video.extent import WHOLE, Extent
from lgss_jax.video.media import Media
from lgss_jax.video.pictures import read_pictures
from lgss_jax.video.sound import Sound

_DETECTION_VERSION = 2  # Changes whenever decoding or detection would give other shots.
_BLOCK_SHOTS = 16
_LONGEST_SOUND = 120.0  # Seconds that are heard from the middle of a shot.

ShotList = Int[np.ndarray, "shot 2"] | str | Path


class Footage:
    """An extent of a video with its shots, which are detected unless given. What is computed is cached."""

    def __init__(
        self,
        path: str | Path,
        shots: ShotList | None = None,
        detector: str = "learned",
        extent: Extent = WHOLE,
    ) -> None:
        self.path, self._detector, self.extent = Path(path), detector, extent
        listed = None if shots is None else open_shot_list(shots)  # A bad list is refused before slow work.
        self.cache = VideoCache(self.path)
        self.shots = self.detected.spans if listed is None else listed.within(self.detected, extent)

    def with_shots(self, shots: Int[np.ndarray, "shot 2"]) -> "Footage":
        return Footage(self.path, shots, self._detector, self.extent)

    @functools.cached_property
    def times(self) -> Float[np.ndarray, "shot 2"]:
        """Start and end of each shot, in seconds from the first frame."""
        return self.detected.frame_times[self.shots + np.array([0, 1])]

    @functools.cached_property
    def detected(self) -> Shots:
        weights = hashlib.sha256(network.WEIGHTS.read_bytes()).hexdigest()
        key = ("shots", _DETECTION_VERSION, self._detector, weights, self.extent)
        if saved := self.cache.get(*key):
            rows, damaged, bars, first = json.loads(str(saved["rest"]))
            transitions = [Transition(*row) for row in rows]
            return Shots(
                str(self.path), transitions, saved["times"], damaged, saved["stamps"], tuple(bars), first
            )
        found = detect_shots(self.path, self._detector, **dataclasses.asdict(self.extent))
        rest = json.dumps([found.transitions, found.damaged_packets, found.bars, found.first_frame])
        self.cache.put({"times": found.frame_times, "stamps": found.stamps, "rest": rest}, *key)
        return found

    @property
    def origin(self) -> float:
        """The first frame's timestamp."""
        return self.detected.origin

    @property
    def media(self) -> Media:
        return self.detected.media

    def film(self, modalities: Sequence[Modality]) -> Film:
        rows = self.describe([*modalities, THUMBNAIL])  # The pictures are decoded anyway.
        film = film_from_rows(self.path.stem, self.shots, modalities, rows)
        return film.replace(
            times=self.times, fps=self.media.fps, source=str(self.path), media=dataclasses.asdict(self.media)
        )

    def thumbnails(self) -> list[bytes]:
        """A JPEG of each shot's middle frame."""
        return [np.asarray(row).tobytes() for row in self.describe([THUMBNAIL])[THUMBNAIL.name]]

    def describe(self, modalities: Sequence[Modality]) -> dict[str, Rows]:
        blocks = [slice(at, at + _BLOCK_SHOTS) for at in range(0, len(self.shots), _BLOCK_SHOTS)]

        # What changes the pictures, besides the file. The bars depend on the extent.
        pictures = (tuple(map(float, self.detected.bars)), self.media.hdr)

        def key(modality: Modality, block: slice) -> tuple[Any, ...]:
            return modality.name, modality.encoder, self.shots[block].tolist(), pictures

        saved = [{m.name: self.cache.get(*key(m, block)) for m in modalities} for block in blocks]
        needs = [[m for m in modalities if found[m.name] is None] for found in saved]
        with (
            progress_bar(f"Describing the shots of {self.path.name}", len(blocks)) as advance,
            contextlib.closing(prefetched(self._inputs(blocks, needs), ahead=1)) as inputs,
        ):
            for block, found, missing, given in zip(blocks, saved, needs, inputs, strict=True):
                for modality in missing:
                    rows = modality.describe(given[modality.frames])
                    found[modality.name] = arrays = {
                        str(i): row for i, row in enumerate(rows) if row is not None
                    }
                    self.cache.put(arrays, *key(modality, block))
                advance()
        return {
            m.name: [
                (saved[shot // _BLOCK_SHOTS][m.name] or {}).get(str(shot % _BLOCK_SHOTS))
                for shot in range(len(self.shots))
            ]
            for m in modalities
        }

    def _inputs(self, blocks: list[slice], needs: list[list[Modality]]) -> Iterator[dict[int, list[Any]]]:
        """For each block, by `Modality.frames`, what each of its shots gives to `describe`."""
        plans = [
            {m.frames: _spaced_frames(self.shots[block], m.frames) for m in missing if m.frames}
            for block, missing in zip(blocks, needs, strict=True)
        ]
        wanted = [{int(frame) for frames in plan.values() for frame in frames.flat} for plan in plans]
        with contextlib.ExitStack() as stack:
            reader = read_pictures(
                self.path, sorted(set().union(*wanted)), self.detected.stamps, self.detected.bars
            )
            stream, held = stack.enter_context(contextlib.closing(reader)), dict[int, Any]()
            sound = functools.cache(lambda: stack.enter_context(Sound(self.path, self.origin, audio.RATE)))
            for block, missing, plan, frames in zip(blocks, needs, plans, wanted, strict=True):
                # Shots may overlap, so only what lies before this block can go.
                held = {frame: picture for frame, picture in held.items() if frame >= self.shots[block][0, 0]}
                while not frames <= held.keys():
                    held.update(itertools.islice(stream, len(frames - held.keys())))
                given = {
                    count: [[held[frame] for frame in shot] for shot in shots]
                    for count, shots in plan.items()
                }
                if any(not modality.frames for modality in missing):
                    spare = np.maximum(np.diff(self.times[block]) - _LONGEST_SOUND, 0) / 2
                    given[0] = [sound().read(*span)[0] for span in self.times[block] + spare * [1, -1]]
                yield given


def _spaced_frames(shots: Int[np.ndarray, "shot 2"], count: int) -> Int[np.ndarray, "shot count"]:
    return shots[:, :1] + np.diff(shots) * (2 * np.arange(count) + 1) // (2 * count)


def film_from_rows(
    name: str, shots: np.ndarray, modalities: Sequence[Modality], rows: Mapping[str, Rows]
) -> Film:
    features, present = {}, {}
    for modality in modalities:
        own = rows[modality.name]
        blank = np.zeros(next((row.shape for row in own if row is not None), modality.shape), np.float32)
        features[modality.name] = np.stack([blank if row is None else row for row in own])
        if any(row is None for row in own):
            present[modality.name] = np.array([row is not None for row in own])
    return Film(name, shots, features, present, encoders={m.name: m.encoder for m in modalities})


def extract(
    video: str | Path,
    modalities: Sequence[str] = DEFAULT_NAMES,
    *,
    shots: ShotList | None = None,
    detector: str = "learned",
    weights: Mapping[str, str] | None = None,
    start: float = 0.0,
    end: float | None = None,
    allow_truncated: bool = False,
) -> Film:
    """Finds a video's shots and describes each.

    Args:
      shots: A shot list to use in place of detection.
      weights: Maps roles to models' names or folders.
      detector, start, end, allow_truncated: As for `detect_shots`.

    Raises:
      InputError: If the video, the shot list or the weights cannot be used.
    """
    extent = Extent(start, end, allow_truncated)
    chosen = open_modalities(modalities, weights)
    return Footage(video, shots, detector, extent).film(chosen)
