"""From a video to a `Film`. Shots and their rows are cached, so a rerun resumes."""

import concurrent.futures
import contextlib
import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from threadpoolctl import threadpool_limits

from lgss_jax.features.cache import VideoCache
from lgss_jax.features.cuts import CutInputs
from lgss_jax.features.description import describe_shots
from lgss_jax.features.modalities import CUTS, DEFAULT_NAMES, THUMBNAIL, Modality, Rows, open_modalities
from lgss_jax.features.soundtrack import Soundtrack, line_times
from lgss_jax.film import Film
from lgss_jax.shots import network
from lgss_jax.shots.detect import find_shots
from lgss_jax.shots.lists import open_shot_list
from lgss_jax.shots.settings import DEFAULT_SETTINGS, ShotSettings
from lgss_jax.shots.transitions import Shots, Transition
from lgss_jax.video.extent import WHOLE, Extent
from lgss_jax.video.media import Media

_DETECTION_VERSION = 4  # Changes whenever decoding or detection would give other shots.

ShotList = Int[np.ndarray, "shot 2"] | str | Path


class Footage:
    """An extent of a video with its shots, which are detected unless given. What is computed is cached.

    Args:
      upcoming: Modalities that will be asked for. Their encoders get ready while the shots are found.

    Attributes:
      is_new: Whether the cache did not know its shots, so that describing them will take time too.
    """

    def __init__(
        self,
        path: str | Path,
        shots: ShotList | None = None,
        settings: ShotSettings = DEFAULT_SETTINGS,
        extent: Extent = WHOLE,
        upcoming: Sequence[Modality] = (),
    ) -> None:
        self.path, self.settings, self.extent = Path(path), settings, extent
        self._upcoming, self.is_new = upcoming, False
        listed = None if shots is None else open_shot_list(shots)  # A bad list is refused before slow work.
        self.cache = VideoCache(self.path)
        self.shots = self.detected.spans if listed is None else listed.within(self.detected, extent)
        self.soundtrack = Soundtrack(self.detected, self.cache)

    def with_shots(self, shots: Int[np.ndarray, "shot 2"]) -> "Footage":
        return Footage(self.path, shots, self.settings, self.extent)

    @functools.cached_property
    def times(self) -> Float[np.ndarray, "shot 2"]:
        """Start and end of each shot, in seconds from the first frame."""
        return self.detected.frame_times[self.shots + np.array([0, 1])]

    @functools.cached_property
    def detected(self) -> Shots:
        weights = hashlib.sha256(network.WEIGHTS.read_bytes()).hexdigest()
        key = ("shots", _DETECTION_VERSION, self.settings, weights, self.extent)
        if saved := self.cache.get(*key):
            rows, damaged, bars, first = json.loads(str(saved["rest"]))
            return Shots(
                video=str(self.path),
                transitions=[Transition(*row) for row in rows],
                frame_times=saved["times"],
                damaged_packets=damaged,
                stamps=saved["stamps"],
                bars=tuple(bars),
                signatures=saved["signatures"],
                first_frame=first,
                crop=self.settings.crop,
            )
        self.is_new = True
        with _warming_up(self._upcoming):
            found = find_shots(self.path, self.settings, self.extent)
        rest = json.dumps([found.transitions, found.damaged_packets, found.bars, found.first_frame])
        arrays = {"times": found.frame_times, "stamps": found.stamps, "signatures": found.signatures}
        self.cache.put({**arrays, "rest": rest}, *key)
        return found

    @property
    def origin(self) -> float:
        """The first frame's timestamp."""
        return self.detected.origin

    @property
    def media(self) -> Media:
        return self.detected.media

    def film(self, modalities: Sequence[Modality], also: Sequence[Modality] = ()) -> Film:
        """`also` and the thumbnails are described while the pictures are decoded anyway, and only cached."""
        rows = self.describe([*modalities, *also, THUMBNAIL])
        film = film_from_rows(self.path.stem, self.shots, modalities, rows)
        return film.replace(
            times=self.times, fps=self.media.fps, source=str(self.path), media=dataclasses.asdict(self.media)
        )

    def thumbnails(self) -> list[bytes]:
        """A JPEG of each shot's middle frame."""
        return [np.asarray(row).tobytes() for row in self.describe([THUMBNAIL])[THUMBNAIL.name]]

    def describe(self, modalities: Sequence[Modality]) -> dict[str, Rows]:
        """Each modality's row for every shot, by its name. The video is decoded once for all of them."""
        of_shots = [modality for modality in modalities if modality.frames != CUTS]
        of_cuts = [modality for modality in modalities if modality.frames == CUTS]
        if not of_cuts:
            return self._describe_shots(of_shots)
        # The idle threads of BLAS spin, and the encoders need the cores.
        with threadpool_limits(1, "blas"), self.soundtrack.listening() as levels:
            rows = self._describe_shots(of_shots)
            inputs = CutInputs(self.detected, self.shots, levels(), line_times(self.soundtrack.cues))
        return rows | {modality.name: list(modality.describe(inputs)) for modality in of_cuts}

    def _describe_shots(self, modalities: Sequence[Modality]) -> dict[str, Rows]:
        return describe_shots(self.path, self.detected, self.shots, modalities, self.cache)


@contextlib.contextmanager
def _warming_up(modalities: Sequence[Modality]) -> Iterator[None]:
    """Loads and compiles the encoders in a thread. One that fails does so again, aloud, when it is used."""
    with concurrent.futures.ThreadPoolExecutor(1) as worker:
        for modality in modalities:
            if modality.warm_up:
                worker.submit(modality.warm_up)
        yield


def film_from_rows(
    name: str, shots: Int[np.ndarray, "shot 2"], modalities: Sequence[Modality], rows: Mapping[str, Rows]
) -> Film:
    """A film with these rows, by modality, as its features. Missing rows are zero, and masked."""
    features, present = {}, {}
    for modality in modalities:
        own = rows[modality.name]
        shape = next((row.shape for row in own if row is not None), modality.shape)
        blank = np.zeros(shape, np.float32)
        features[modality.name] = np.stack([blank if row is None else row for row in own])
        if any(row is None for row in own):
            present[modality.name] = np.array([row is not None for row in own])
    encoders = {modality.name: modality.encoder for modality in modalities}
    return Film(name, shots, features, present, encoders=encoders)


def extract(
    video: str | Path,
    modalities: Sequence[str] = DEFAULT_NAMES,
    *,
    shots: ShotList | None = None,
    detector: str = "learned",
    sensitivity: float = 0.0,
    min_shot_length: float = 0.0,
    crop: Sequence[float] | None = None,
    weights: Mapping[str, str] | None = None,
    start: float = 0.0,
    end: float | None = None,
    allow_truncated: bool = False,
) -> Film:
    """Finds a video's shots and describes each.

    Args:
      modalities: Their names.
      shots: A shot list to use in place of detection.
      weights: For roles that are not to have their default, a FOLDER, NAME or NAME@REVISION.
      detector, sensitivity, min_shot_length, start, end, allow_truncated: As for `detect_shots`.
      crop: Likewise. The shots are described by that part of the picture too.

    Raises:
      InputError: If the video, the shot list or the weights cannot be used.
    """
    settings = ShotSettings.checked(detector, sensitivity, min_shot_length, crop, listed=shots is not None)
    extent = Extent(start, end, allow_truncated)
    chosen = open_modalities(modalities, weights)
    return Footage(video, shots, settings, extent, upcoming=chosen).film(chosen)
