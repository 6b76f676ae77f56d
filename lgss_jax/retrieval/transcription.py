"""A video's speech as timed lines, by Whisper."""

from pathlib import Path

import numpy as np
from jaxtyping import Float

from lgss_jax.features import audio
from lgss_jax.features.encoders.checkpoint import Checkpoint
from lgss_jax.features.weights import network
from lgss_jax.retrieval.lines import Line
from lgss_jax.retrieval.words import split_words
from lgss_jax.support.progress import progress_bar
from lgss_jax.video.sound import Sound

Samples = Float[np.ndarray, " sample"]

_WINDOW = 30 * audio.RATE  # All that Whisper hears at once.
_EARLIEST_SPLIT = 25 * audio.RATE
_STEP = audio.RATE // 10  # Loudness is measured over tenths of a second.
_QUIET_SHARE = 0.1  # Of a phrase's loudest step; 20 dB below it, nothing is being said.
_SLOWEST_SECONDS_A_WORD = 0.8
_LONGEST_HESITATION = 1.0


def transcribe(path: Path, origin: float, seconds: float, checkpoint: Checkpoint) -> list[Line]:
    """The lines in the first `seconds` after the timestamp `origin`; none if there is no sound."""
    lines: list[Line] = []
    heard, left_over = 0, np.zeros(0, np.float32)
    with Sound(path, origin, audio.RATE) as sound, progress_bar("Transcribing", seconds) as advance:
        while sound.exists and heard < seconds * audio.RATE:
            fresh = sound.read((heard + len(left_over)) / audio.RATE, (heard + _WINDOW) / audio.RATE)[0]
            samples, left_over = _split_at_pause(np.append(left_over, fresh))
            if audio.is_audible(samples):
                phrases = network(checkpoint).transcribe(samples)
                lines += [_placed(Line(*phrase), samples, heard / audio.RATE) for phrase in phrases]
            heard += len(samples)
            advance(len(samples) / audio.RATE)
    return [line._replace(end=min(line.end, seconds)) for line in lines if line.start < seconds]


def no_longer_than_spoken(line: Line) -> Line:
    """Whisper often leaves a phrase open until its window ends, which would credit it to later shots."""
    longest = _LONGEST_HESITATION + _SLOWEST_SECONDS_A_WORD * len(split_words(line.text))
    return line._replace(end=round(min(line.end, line.start + longest), 3))


def _placed(phrase: Line, samples: Samples, offset: float) -> Line:
    """The phrase in the video's time, without the silence that Whisper counts in before and after it."""
    start, end = phrase.start, phrase.end
    loudness = _loudness(samples[round(start * audio.RATE) : round(end * audio.RATE)])
    loud_steps = np.flatnonzero(loudness > _QUIET_SHARE * loudness.max(initial=0))
    if len(loud_steps):
        step = _STEP / audio.RATE
        start, end = start + int(loud_steps[0]) * step, start + int(loud_steps[-1] + 1) * step
    return no_longer_than_spoken(Line(round(offset + start, 3), offset + end, phrase.text))


def _split_at_pause(window: Samples) -> tuple[Samples, Samples]:
    """At the quietest moment near the end, so that no word is split."""
    quietest = int(_loudness(window[_EARLIEST_SPLIT:]).argmin())
    split = _EARLIEST_SPLIT + quietest * _STEP + _STEP // 2
    return window[:split], window[split:]


def _loudness(samples: Samples) -> Float[np.ndarray, " step"]:
    whole_steps = samples[: len(samples) // _STEP * _STEP]
    return np.abs(whole_steps).reshape(-1, _STEP).mean(axis=1)
