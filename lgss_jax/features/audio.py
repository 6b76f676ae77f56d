"""A shot's sound: MovieNet's spectrogram, and speech and background described apart."""

import functools

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

RATE = 16_000
BANDS = 40
_WINDOW, _HOP = 512, 128
_SILENCE = 1e-4
_SPEECH_HZ = (150, 4000)
_LEAST_SPEECH_SHARE = 0.2

Samples = Float[np.ndarray, " sample"]


def frames_of(samples: Samples, window: int, hop: int) -> Float[np.ndarray, "frame window"]:
    return sliding_window_view(np.pad(samples, window // 2, "reflect"), window)[::hop]


def magnitudes(frames: Float[np.ndarray, "frame window"]) -> Float[np.ndarray, "frame bin"]:
    return np.abs(np.fft.rfft(frames * np.hanning(frames.shape[1] + 1)[:-1].astype(np.float32)))


@functools.cache
def mel_filters(bands: int, window: int) -> Float[np.ndarray, "bin band"]:
    """Triangles of equal area on Slaney's scale, which is linear to 1 kHz and then logarithmic."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(RATE / 2000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(window, 1 / RATE)
    triangles = [np.interp(hertz, e, [0, 2 / (e[2] - e[0]), 0]) for e in sliding_window_view(edges, 3)]
    return np.stack(triangles, axis=1).astype(np.float32)


def is_audible(samples: Samples) -> bool:
    return len(samples) > _WINDOW and float(np.abs(samples).max()) > _SILENCE


def spectrogram(samples: Samples) -> Float[np.ndarray, "257 90"]:
    """In dB: the shot scaled to [-1, 1] and repeated to 4 s, then 30 columns around each quarter point."""
    samples = 2 * (samples - samples.min()) / max(np.ptp(samples), _SILENCE) - 1
    frames = frames_of(np.tile(samples, -(-4 * RATE // len(samples))), _WINDOW, _HOP)
    columns = (len(frames) * np.arange(1, 4)[:, None] // 4 + np.arange(-15, 15)).ravel()
    decibels = 20 * np.log10(np.maximum(magnitudes(frames[columns]), 1e-5))
    return np.maximum(decibels, decibels.max() - 80).T.astype(np.float32)


def speech_and_background(
    samples: Samples,
) -> tuple[Float[np.ndarray, " 80"] | None, Float[np.ndarray, " 80"]]:
    """The mean and spread of each part's log mel bands. Speech is None if there is too little.

    The background is what each frequency holds through most of each two seconds. Speech is what rises
    above that within the voice's range, so loud effects count as speech too.
    """
    power = magnitudes(frames_of(samples, _WINDOW, 2 * _HOP)) ** 2
    blocks = np.array_split(power, max(1, len(power) * 2 * _HOP // (2 * RATE)))
    # Of noise, the 30th percentile of power is a third of its mean; ten times that is seldom reached.
    background = np.concatenate(
        [np.minimum(block, 10 * np.percentile(block, 30, axis=0)) for block in blocks]
    )
    hertz = np.fft.rfftfreq(_WINDOW, 1 / RATE)
    speech = (power - background) * ((_SPEECH_HZ[0] < hertz) & (hertz < _SPEECH_HZ[1]))

    def described(part: np.ndarray) -> np.ndarray:
        bands = np.log10(part @ mel_filters(BANDS, _WINDOW) + 1e-7)
        return np.concatenate([bands.mean(axis=0), bands.std(axis=0)]).astype(np.float32)

    speaking = speech.sum(axis=1) > background.sum(axis=1)
    return described(speech[speaking]) if speaking.mean() > _LEAST_SPEECH_SHARE else None, described(
        background
    )
