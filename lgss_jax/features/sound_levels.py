"""How loud a video is in each band from moment to moment, and what that says of a cut."""

import concurrent.futures
import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from lgss_jax.features import audio
from lgss_jax.video.sound import Sound

_BANDS = 24
_WINDOW = 512
_STEP_SECONDS = _WINDOW / audio.RATE
_STEPS_PER_READ = 1024
_FLOOR_DB = -80.0  # Of a band, below full scale. Nobody hears what changes under it.

_SIDE_SECONDS = 2.0  # Heard on each side of a cut: long enough to hold a pause in speech.
_LEAST_SIDE_SECONDS = 0.3
_BACKGROUND_PERCENTILE = 10  # Voices and effects come and go above this.
_DIP_REACH_SECONDS = 0.25
_DIP_STEPS = 3  # About a tenth of a second.


class SoundAtCut(NamedTuple):
    """As in `CutEvidence`."""

    has_sound: bool = False
    change: float = 0.0
    dip: float = 0.0


class SoundLevels(NamedTuple):
    """Mel bands in dB. Row i starts `first_step + i` steps after the video's first frame."""

    first_step: int
    decibels: Float[np.ndarray, "step band"]

    def at_cut(self, opens: float, ends: float, starts: float, closes: float) -> SoundAtCut:
        """One shot `opens` and `ends`, and after any transition the next one `starts` and `closes`."""
        before = self._between(ends - np.clip(ends - opens, _LEAST_SIDE_SECONDS, _SIDE_SECONDS), ends)
        after = self._between(starts, starts + np.clip(closes - starts, _LEAST_SIDE_SECONDS, _SIDE_SECONDS))
        around = self._between(ends - _DIP_REACH_SECONDS, max(ends, starts) + _DIP_REACH_SECONDS)
        is_heard = len(before) and len(after) and len(around) >= _DIP_STEPS
        if not is_heard or max(before.max(), after.max()) <= _FLOOR_DB:
            return SoundAtCut()
        earlier, later = (np.percentile(side, _BACKGROUND_PERCENTILE, axis=0) for side in (before, after))
        quieter_side = min(np.percentile(_loudness(side), _BACKGROUND_PERCENTILE) for side in (before, after))
        quietest = sliding_window_view(_loudness(around), _DIP_STEPS).mean(axis=1).min()
        change = np.sqrt(np.mean((later - earlier) ** 2))
        return SoundAtCut(True, float(change), max(float(quieter_side - quietest), 0.0))

    def _between(self, start: float, end: float) -> Float[np.ndarray, "step band"]:
        first, stop = (max(round(time / _STEP_SECONDS) - self.first_step, 0) for time in (start, end))
        return self.decibels[first:stop].astype(np.float32)


def _loudness(decibels: Float[np.ndarray, "step band"]) -> Float[np.ndarray, " step"]:
    return 10 * np.log10((10 ** (decibels / 10)).sum(axis=1))


@contextlib.contextmanager
def reading_levels(
    path: Path, origin: float, start: float, end: float
) -> Iterator[Callable[[], SoundLevels]]:
    """Reads in a thread, and yields what waits for the result. Without a sound track that has no rows.

    `start` and `end` are in seconds after the timestamp `origin`.
    """
    steps = range(math.floor(start / _STEP_SECONDS), math.ceil(end / _STEP_SECONDS))

    def read_from(first: int) -> Float[np.ndarray, "step band"]:
        stop = min(first + _STEPS_PER_READ, steps.stop)
        return band_levels(sound.read(first * _STEP_SECONDS, stop * _STEP_SECONDS)[0])

    def result() -> SoundLevels:
        no_rows = np.zeros((0, _BANDS), np.float16)
        return SoundLevels(steps.start, np.concatenate([no_rows, *(block.result() for block in blocks)]))

    with Sound(path, origin, audio.RATE, skips=start > 0) as sound:
        worker = concurrent.futures.ThreadPoolExecutor(1)
        try:
            blocks = [worker.submit(read_from, first) for first in steps[::_STEPS_PER_READ] if sound.exists]
            yield result
        finally:
            worker.shutdown(cancel_futures=True)


def band_levels(samples: audio.Samples) -> Float[np.ndarray, "step band"]:
    """Of whole steps. A tone at full scale has about 0 dB."""
    frames = np.nan_to_num(samples).clip(-1, 1).reshape(-1, _WINDOW)  # Float tracks can hold anything.
    filters = audio.mel_filters(_BANDS, _WINDOW)
    power = (audio.magnitudes(frames) * (4 / _WINDOW)) ** 2 @ (filters / filters.max(axis=0))
    return (10 * np.log10(np.maximum(power, 10 ** (_FLOOR_DB / 10)))).astype(np.float16)
