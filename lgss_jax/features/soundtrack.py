"""What is heard and said in an extent of a video. It does not depend on the shots, so it is read once."""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from lgss_jax.features.cache import ArrayCache
from lgss_jax.features.cuts import Lines
from lgss_jax.features.sound_levels import SoundLevels, reading_levels
from lgss_jax.shots.transitions import Shots
from lgss_jax.video.subtitles import Cue, embedded_subtitles, sidecar_cues

_VERSION = 3  # Changes whenever the levels or the cues would.


class Soundtrack:
    """Each part is read on first use. What is inside the video is cached; subtitle files are not."""

    def __init__(self, detected: Shots, cache: ArrayCache) -> None:
        self._path, self._origin, self._cache = Path(detected.video), detected.origin, cache
        self._start, self._end = detected.frame_times[[detected.first_frame, -1]].tolist()

    @contextlib.contextmanager
    def listening(self) -> Iterator[Callable[[], SoundLevels]]:
        """Reads the sound while the block does other work. It yields what waits for the result."""
        key = ("sound levels", _VERSION, self._start, self._end)
        if saved := self._cache.get(*key):
            yield lambda: SoundLevels(int(saved["first_step"]), saved["decibels"])
            return
        with reading_levels(self._path, self._origin, self._start, self._end) as levels:
            yield levels
            self._cache.put(levels()._asdict(), *key)

    @functools.cached_property
    def cues(self) -> list[Cue]:
        """Those of all subtitle files beside the video, or else of its text tracks."""
        return sidecar_cues(self._path) or self._embedded_cues()

    def _embedded_cues(self) -> list[Cue]:
        """Finding them means reading the whole file."""
        key = ("cues", _VERSION, self._origin)
        if saved := self._cache.get(*key):
            return [Cue(*fields) for fields in json.loads(str(saved["cues"]))]
        cues = embedded_subtitles(self._path, self._origin)
        self._cache.put({"cues": json.dumps(cues)}, *key)
        return cues


def line_times(cues: list[Cue]) -> Lines:
    return np.array([(cue.start, cue.end) for cue in cues], float).reshape(-1, 2)
