"""A shot's sound: MovieNet's spectrogram, and speech and background described apart."""

import functools
import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

RATE = 16_000
BANDS = 40
PART_SHAPE = (2 * BANDS,)
"""Of speech and of background: each band's mean, then each band's spread."""

_WINDOW, _HOP = 512, 128
_SILENCE = 1e-4

# MovieNet's spectrogram.
_LEAST_SECONDS = 4
_COLUMNS_PER_QUARTER = 30
_RANGE_DB = 80

# Slaney's mel scale is linear up to its knee, and logarithmic above.
_KNEE_HZ, _KNEE_MEL = 1000, 15
_LOG_HZ_PER_MEL = np.log(6.4) / 27

_SPEECH_HZ = (150, 4000)
_LEAST_SPEECH_SHARE = 0.2
_STEADY_SECONDS = 2
# Of noise, the 30th percentile of power is a third of its mean; ten times that is seldom reached.
_NOISE_PERCENTILE, _NOISE_HEADROOM = 30, 10

Samples = Float[np.ndarray, " sample"]
Power = Float[np.ndarray, "frame bin"]


def frames_of(samples: Samples, window: int, hop: int) -> Float[np.ndarray, "frame window"]:
    """Centred on every `hop`th sample."""
    return sliding_window_view(np.pad(samples, window // 2, "reflect"), window)[::hop]


def magnitudes(frames: Float[np.ndarray, "frame window"]) -> Float[np.ndarray, "frame bin"]:
    periodic_hann = np.hanning(frames.shape[1] + 1)[:-1].astype(np.float32)
    return np.abs(np.fft.rfft(frames * periodic_hann))


@functools.cache
def mel_filters(bands: int, window: int) -> Float[np.ndarray, "bin band"]:
    """Triangles of equal area, evenly spaced on Slaney's scale."""
    highest = _KNEE_MEL + np.log(RATE / 2 / _KNEE_HZ) / _LOG_HZ_PER_MEL
    mels = np.linspace(0, highest, bands + 2)
    above_knee = _KNEE_HZ * np.exp((mels - _KNEE_MEL) * _LOG_HZ_PER_MEL)
    edges = np.where(mels < _KNEE_MEL, mels * _KNEE_HZ / _KNEE_MEL, above_knee)
    hertz = np.fft.rfftfreq(window, 1 / RATE)
    triangles = [
        np.interp(hertz, [low, middle, high], [0, 2 / (high - low), 0])
        for low, middle, high in sliding_window_view(edges, 3)
    ]
    return np.stack(triangles, axis=1).astype(np.float32)


def is_audible(samples: Samples) -> bool:
    return len(samples) > _WINDOW and float(np.abs(samples).max()) > _SILENCE


def spectrogram(samples: Samples) -> Float[np.ndarray, "257 90"]:
    """In dB: the shot scaled to [-1, 1] and repeated to 4 s, then 30 columns around each quarter point."""
    samples = 2 * (samples - samples.min()) / max(np.ptp(samples), _SILENCE) - 1
    repeats = math.ceil(_LEAST_SECONDS * RATE / len(samples))
    frames = frames_of(np.tile(samples, repeats), _WINDOW, _HOP)
    quarter_points = len(frames) * np.arange(1, 4) // 4
    offsets = np.arange(_COLUMNS_PER_QUARTER) - _COLUMNS_PER_QUARTER // 2
    columns = np.add.outer(quarter_points, offsets).ravel()
    decibels = 20 * np.log10(np.maximum(magnitudes(frames[columns]), 1e-5))
    return np.maximum(decibels, decibels.max() - _RANGE_DB).T.astype(np.float32)


class SoundParts(NamedTuple):
    """The mean and spread of each part's log mel bands. `speech` is None if there is too little."""

    speech: Float[np.ndarray, " 80"] | None
    background: Float[np.ndarray, " 80"]


def speech_and_background(samples: Samples) -> SoundParts:
    """The background is what each frequency holds through most of each two seconds.

    Speech is what rises above that within the voice's range, so loud effects count as speech too.
    """
    hop = 2 * _HOP
    power = magnitudes(frames_of(samples, _WINDOW, hop)) ** 2
    blocks = np.array_split(power, max(1, len(power) * hop // (_STEADY_SECONDS * RATE)))
    background = np.concatenate([_steady_part(block) for block in blocks])
    hertz = np.fft.rfftfreq(_WINDOW, 1 / RATE)
    in_voice_range = (_SPEECH_HZ[0] < hertz) & (hertz < _SPEECH_HZ[1])
    speech = np.where(in_voice_range, power - background, 0)
    is_speaking = speech.sum(axis=1) > background.sum(axis=1)
    if is_speaking.mean() <= _LEAST_SPEECH_SHARE:
        return SoundParts(None, _band_statistics(background))
    return SoundParts(_band_statistics(speech[is_speaking]), _band_statistics(background))


def _steady_part(power: Power) -> Power:
    return np.minimum(power, _NOISE_HEADROOM * np.percentile(power, _NOISE_PERCENTILE, axis=0))


def _band_statistics(power: Power) -> Float[np.ndarray, " 80"]:
    bands = np.log10(power @ mel_filters(BANDS, _WINDOW) + 1e-7)
    return np.concatenate([bands.mean(axis=0), bands.std(axis=0)]).astype(np.float32)
