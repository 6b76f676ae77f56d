"""Where to interrupt a film for advertisements."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from lgss_jax.errors import InputError
from lgss_jax.exports.cutlist import Cutlist, Piece, cutlist_of
from lgss_jax.exports.text import one_line
from lgss_jax.shots.transitions import Shots
from lgss_jax.support.csv_output import csv_text
from lgss_jax.support.progress import log
from lgss_jax.video.pictures import read_pictures
from lgss_jax.video.sound import Sound

if TYPE_CHECKING:
    from lgss_jax.segmentation import Scenes

_SECONDS_A_BREAK = 600  # If no number is asked for.
_PICTURE_SIDE = 36
_BLACK, _LIT = 12, 60  # Levels, out of 255, of a frame's brightest parts.
_BRIGHTEST_PERCENTILE = 98  # A channel's logo does not spoil black.

_SAMPLE_RATE = 16_000
_STEP = 0.02  # Seconds of sound in one level.
_CONTEXT, _PAUSE, _INSTANT = 2.0, 0.4, 0.1  # Seconds to each side. A gap between words is under `_PAUSE`.
_SILENT_DB, _LOUD_DB = -55.0, -25.0
_VOICE_HZ = (200, 3500)
_VOICE_RISE_DB = 12.0  # Syllables stand this far above the steady background...
_BACKGROUND_PERCENTILE = 20  # ...which is heard between them.


class AdBreak(NamedTuple):
    """A break before the shot or scene numbered `before`, which begins at `frame`.

    `start` is in seconds from the first frame. `score` is the sum of the boundary's `confidence` and of
    how `black` and how `silent` it is, each from 0 to 1.
    """

    before: int
    frame: int
    start: float
    timecode: str
    score: float
    confidence: float
    black: float
    silent: float


def ad_breaks(
    result: "Shots | Scenes",
    count: int | None = None,
    spacing: float | None = None,
    margin: float | None = None,
) -> list[AdBreak]:
    """The best boundaries for breaks, in order. None lies inside a spoken line.

    Args:
      count: How many; by default one in ten minutes. If fewer fit, there are fewer and a warning.
      spacing: The least seconds between two. By default half of what even spacing would give.
      margin: The least seconds from either end. By default the same as that default.

    Raises:
      InputError: If the result is of a feature file, or a setting is negative.
    """
    cutlist = cutlist_of(result)
    cutlist.require_video()
    media = cutlist.media
    begin, end = cutlist.pieces[0].start, cutlist.pieces[-1].end
    count = max(int((end - begin) // _SECONDS_A_BREAK), 1) if count is None else count
    if count < 1 or not all(0 <= seconds < math.inf for seconds in (spacing or 0, margin or 0)):
        raise InputError("there must be 1 or more ad breaks, and their spacing and margin 0 or more seconds")
    half_even = (end - begin) / (count + 1) / 2
    spacing = half_even if spacing is None else spacing
    margin = half_even if margin is None else margin

    pieces = [piece for piece in cutlist.pieces[1:] if begin + margin <= piece.start <= end - margin]
    times = np.array([piece.start for piece in pieces])
    silent, spoken = _listen(cutlist, times)
    for cue in cutlist.cues:
        spoken |= (cue.start < times) & (times < cue.end)
    pieces = [piece for piece, is_spoken in zip(pieces, spoken, strict=True) if not is_spoken]
    times, silent = times[~spoken], silent[~spoken]

    confidence = np.array([piece.score for piece in pieces], float)
    black = _blackness(cutlist, pieces)
    scores = confidence + black + silent
    chosen = best_spaced(times, scores, count, spacing)
    if len(chosen) < count:
        log.warning(
            "%s: only %d of %d ad breaks fit outside speech, %.0f s apart and %.0f s from the ends",
            *(cutlist.source, len(chosen), count, spacing, margin),
        )
    return [
        AdBreak(
            pieces[at].number,
            pieces[at].first_frame,
            pieces[at].start,
            media.timebase.timecode(media.start_frame + media.frame_at(pieces[at].start)),
            *(round(float(values[at]), 3) for values in (scores, confidence, black, silent)),
        )
        for at in chosen
    ]


def best_spaced(
    times: Float[np.ndarray, " place"], scores: Float[np.ndarray, " place"], count: int, spacing: float
) -> list[int]:
    """Of as many places as fit, up to `count`, those with the highest sum. `times` ascend."""
    places = np.arange(len(times))
    # How many of the earlier places are far enough from each.
    free = np.minimum(np.searchsorted(times, times - spacing, "right"), places)
    best = np.zeros(len(times) + 1)  # The highest sum among the first so many places.
    sums_ending_at = []
    for _ in range(count):
        sums = best[free] + scores
        if not np.isfinite(sums).any():
            break
        sums_ending_at.append(sums)
        best = np.maximum.accumulate(np.append(-np.inf, sums))
    chosen, limit = [], len(times)
    for sums in reversed(sums_ending_at):
        chosen.append(int(sums[:limit].argmax()))
        limit = free[chosen[-1]]
    return chosen[::-1]


def _blackness(cutlist: Cutlist, pieces: list[Piece]) -> Float[np.ndarray, " piece"]:
    """Of the darkest frame beside each piece's start, or at either end of the fade that it lies in."""
    video = cutlist.require_video()
    fades = {t.next_shot: (t.first_frame, t.last_frame) for t in video.transitions if t.kind == "fade"}
    beside = [(p.first_frame - 1, p.first_frame, *fades.get(p.first_frame, ())) for p in pieces]
    wanted = sorted({frame for frames in beside for frame in frames})
    pictures = read_pictures(cutlist.source, wanted, video.stamps, video.bars, _PICTURE_SIDE, video.crop)
    levels = {frame: np.percentile(np.asarray(picture), _BRIGHTEST_PERCENTILE) for frame, picture in pictures}
    darkest = [min(levels[frame] for frame in frames) for frames in beside]
    return np.interp(darkest, [_BLACK, _LIT], [1, 0])


def _listen(
    cutlist: Cutlist, times: Float[np.ndarray, " place"]
) -> tuple[Float[np.ndarray, " place"], Bool[np.ndarray, " place"]]:
    """How silent each place is, and whether something like a voice is heard just before and just after."""
    silent, spoken = np.ones(len(times)), np.zeros(len(times), bool)
    context, pause, instant = (round(seconds / _STEP) for seconds in (_CONTEXT, _PAUSE, _INSTANT))
    size = round(2 * _CONTEXT * _SAMPLE_RATE)
    samples, reached = np.zeros(0, np.float32), -math.inf
    with Sound(cutlist.source, cutlist.require_video().origin, _SAMPLE_RATE, skips=True) as sound:
        for index, time in enumerate(times):
            # Sound is read forwards only, so what this place shares with the last one is kept.
            fresh = sound.read(max(time - _CONTEXT, reached), time + _CONTEXT)[0]
            samples, reached = np.concatenate([np.zeros(1), samples, fresh])[-size:], time + _CONTEXT
            whole, voice = _levels(samples.reshape(2 * context, -1))
            loudest = whole[context - instant : context + instant].max()
            silent[index] = np.interp(loudest, [_SILENT_DB, _LOUD_DB], [1, 0])
            rises = voice > max(np.percentile(voice, _BACKGROUND_PERCENTILE) + _VOICE_RISE_DB, _SILENT_DB)
            spoken[index] = rises[context - pause : context].any() and rises[context : context + pause].any()
    return silent, spoken


def _levels(steps: Float[np.ndarray, "step sample"]) -> tuple[Float[np.ndarray, " step"], ...]:
    """Each step's power in dB below full scale: all of it, and in the voice's band."""
    size = steps.shape[1]
    window = np.hanning(size)
    power = 2 * np.abs(np.fft.rfft(steps * window)) ** 2 / (size * np.sum(window**2))
    hertz = np.fft.rfftfreq(size, 1 / _SAMPLE_RATE)
    in_voice = (hertz >= _VOICE_HZ[0]) & (hertz <= _VOICE_HZ[1])
    return tuple(10 * np.log10(band.sum(axis=1) + 1e-12) for band in (power, power[:, in_voice]))


def as_breaks_csv(cutlist: Cutlist, breaks: Sequence[AdBreak]) -> str:
    """With `player_time`, since an ad server counts from where the file starts to play."""
    lead, name = cutlist.media.lead, one_line(cutlist.media.name)
    rows = [{**one._asdict(), "player_time": round(one.start + lead, 3), "video": name} for one in breaks]
    return csv_text(rows, [*AdBreak._fields, "player_time", "video"])
