"""Cheap per-frame measurements of change. They compare frames and say little about what is in them,
which is what lets a model trained on generated edits carry over to other footage."""

from collections.abc import Iterable, Iterator

import numpy as np
from jaxtyping import Float

from lgss_jax.shots.miniatures import Packed, picture_planes, with_context

MARGIN = 32
CONTRAST = 0
"""The signal that holds the log variance of the luma."""
SHAPES, LUMA, CHROMA, HISTOGRAMS = 2, 47, 55, 83
"""The first of the signals that hold each of these log distances, one per lag."""

_SIZE = 32
LAGS = (1, 2, 3, 4, 8, 16, 32, 64)
_HALF_SPANS = (1, 2, 4, 8, 16, 32)
_QUANTILES = [0, 3, 7, 11, 15]  # Of the 16 blocks, sorted.
_NOISE = np.float32(1e-6)  # About the variance of rounding to 8 bits.

Rows = Float[np.ndarray, "frame width"]
Signal = Float[np.ndarray, "inner ..."]

_BLOCKS = np.kron(np.eye(4), np.full((8, 1), 1 / 8)).astype(np.float32)
_HALVE = np.kron(np.eye(16), np.full((2, 1), 1 / 2)).astype(np.float32)
_TAPER = np.outer(*[np.hanning(_SIZE + 2)[1:-1] ** 0.5] * 2).astype(np.float32)
# A fixed dither makes hard histogram bins act as soft ones, so flat pictures do not flicker between them.
_DITHER = (np.arange(256) * np.array([[0.8192], [0.6710], [0.5497]]) % 1).astype(np.float32)
_QUADRANT = np.kron(np.arange(4).reshape(2, 2), np.ones((8, 8), int)).ravel()


def _dot(a: Rows, b: Rows) -> Float[np.ndarray, " frame"]:
    return np.vecdot(a, b) / a.shape[-1]


def _at(series: np.ndarray, offset: int, frames: int) -> Signal:
    return series[MARGIN + offset : frames - MARGIN + offset]


def _pool(pictures: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    narrow = pictures.reshape(-1, len(matrix)) @ matrix
    return matrix.T @ narrow.reshape(len(pictures), len(matrix), -1)


def _block_means(pictures: np.ndarray) -> Float[np.ndarray, "frame 16"]:
    return _pool(pictures, _BLOCKS).reshape(-1, 16)


def _comparisons(rows: Rows, *, blends: bool = False, scaled: bool = False) -> Iterator[Signal]:
    """Distances across each frame at several lags and, with `blends`, how like a mix of others it is."""
    count, energy = len(rows), _dot(rows, rows)
    products = {lag: _dot(rows[:-lag], rows[lag:]) for lag in LAGS}
    squared = {lag: np.maximum(energy[:-lag] + energy[lag:] - 2 * products[lag], 0) for lag in LAGS}
    for lag in LAGS:
        start = -((lag + 1) // 2)
        if scaled:
            cosine = (products[lag] + _NOISE) / np.sqrt((energy[:-lag] + _NOISE) * (energy[lag:] + _NOISE))
            yield _at(np.log(np.maximum(1 - cosine, 0) + 2e-3), start, count)
        else:
            yield _at(np.log(squared[lag] + _NOISE), start, count)
    for half in _HALF_SPANS if blends else ():
        before, after = _at(squared[half], -half, count), _at(squared[half], 0, count)
        # In a dissolve, the steps to and from a frame point the same way, and the contrast sags.
        turn = (_at(squared[2 * half], -half, count) - before - after) / 2
        yield np.clip(turn / np.sqrt((before + _NOISE) * (after + _NOISE)), -1, 1)
        ends = _at(energy, -half, count) + _at(energy, half, count)
        yield np.tanh(np.log((2 * _at(energy, 0, count) + _NOISE) / (ends + _NOISE)))


def _histograms(luma: Float[np.ndarray, "frame 256"], chroma: Float[np.ndarray, "frame 2 256"]) -> np.ndarray:
    """Colour counts in each quadrant, with finer bins for dark and dull colours."""
    level = np.sqrt(luma.clip(0, 1)) * 6.99 + _DITHER[0]
    hue = np.tanh(chroma * 10) * 1.99 + 2 + _DITHER[1:]
    bins = level.astype(np.int32) * 25 + hue[:, 0].astype(np.int32) * 5 + hue[:, 1].astype(np.int32)
    slots = bins + 200 * (_QUADRANT + 4 * np.arange(len(luma))[:, None])
    return np.bincount(slots.ravel(), minlength=800 * len(luma)).reshape(-1, 4, 200).astype(np.float32)


def _unexplained_by_motion(luma: np.ndarray, across: np.ndarray, down: np.ndarray) -> Iterator[Signal]:
    """Per block, the change since the last frame, and what is left after a shift and a change of level."""
    step = luma[1:] - luma[:-1]
    x, y = across[1:] + across[:-1], down[1:] + down[:-1]
    xx, yy, xy, xt, yt, tt = (
        _block_means(a * b) for a, b in ((x, x), (y, y), (x, y), (x, step), (y, step), (step, step))
    )
    xx, yy = xx * 1.01 + _NOISE, yy * 1.01 + _NOISE
    moved = (yy * xt**2 - 2 * xy * xt * yt + xx * yt**2) / (xx * yy - xy**2)
    left, lit = np.maximum(tt - moved, 0), _block_means(step) ** 2
    for measure in (tt + _NOISE, (left + _NOISE) / (xx + yy), (left + _NOISE) / (tt + _NOISE)):
        yield np.sort(np.log(measure), axis=1)[:, _QUANTILES]
    yield np.log(left.mean(axis=1) + _NOISE)
    yield lit.sum(axis=1) / (tt + _NOISE).sum(axis=1)


def _best_shift(detail: np.ndarray) -> Iterator[Signal]:
    """The correlation at the best shift of the whole picture, which stays high in a fast pan."""
    tapered = detail * _TAPER
    spectra = np.fft.rfft2(tapered, norm="ortho")  # With the default norm, NumPy works in float64.
    correlation = np.fft.irfft2(spectra[1:] * spectra[:-1].conj(), norm="ortho")
    energy = np.sqrt(np.einsum("fyx,fyx->f", tapered, tapered) + 1e-4)
    yield np.log(1.01 - _SIZE * correlation.max(axis=(1, 2)) / (energy[1:] * energy[:-1]))


def _regional(luma: Rows) -> Iterator[Signal]:
    """How much of the picture changes over longer spans, and whether each part changes only once."""
    count = len(luma)
    travelled = np.append(0, np.abs(luma[1:] - luma[:-1]).mean(axis=1).cumsum(dtype=float))
    for half in (1, 3, 8, 24):
        before = np.abs(_at(luma, 0, count) - _at(luma, -half, count))
        after = np.abs(_at(luma, half, count) - _at(luma, 0, count))
        whole = np.abs(_at(luma, half, count) - _at(luma, -half, count))
        yield _dot(before, after) / np.sqrt((_dot(before, before) + _NOISE) * (_dot(after, after) + _NOISE))
        yield whole.mean(axis=1) / (_at(travelled, half, count) - _at(travelled, -half, count) + 1e-3)
        blocks = _pool(whole.reshape(-1, 16, 16), _BLOCKS[::2] * 2).reshape(-1, 16)
        yield np.log(np.sort(blocks, axis=1)[:, [1, 5, 14]] + 2e-3)


def _signals(packed: Packed) -> Iterator[Signal]:
    luma, chroma = picture_planes(packed, _SIZE)
    count = len(luma)
    level = luma.mean(axis=(1, 2))
    centred = (luma - level[:, None, None]).reshape(count, -1)
    across, down = np.zeros_like(luma), np.zeros_like(luma)
    across[:, :, 1:-1], down[:, 1:-1] = luma[:, :, 2:] - luma[:, :, :-2], luma[:, 2:] - luma[:, :-2]
    detail = np.zeros_like(luma)
    detail[:, 1:, 1:] = 2 * luma[:, 1:, 1:] - luma[:, :-1, 1:] - luma[:, 1:, :-1]
    flat_detail, colour = detail.reshape(count, -1), chroma.reshape(count, -1)
    small = _pool(luma, _HALVE).reshape(count, -1)

    for rows in (centred, flat_detail):
        energy = np.log(_dot(rows, rows) + _NOISE)
        yield _at(energy, 0, count)
        yield np.tanh(5 * _at(np.diff(energy), -1, count))
        yield from _comparisons(rows, blends=True, scaled=True)
    yield _at(level, 0, count)
    yield np.arcsinh(200 * _at(np.diff(level), -1, count))
    yield _at(np.log(_dot(colour, colour) + 10 * _NOISE), 0, count)
    yield from _comparisons(small)
    yield from _comparisons(colour, blends=True)
    # Edges of any strength count alike, so that light and dark do not drown the structure.
    yield from _comparisons(flat_detail / (np.abs(flat_detail) + 0.02), scaled=True)
    counts = _histograms(small, chroma.reshape(count, 2, -1))
    yield from _comparisons(np.sqrt(counts).reshape(count, -1), scaled=True)
    yield from _comparisons(np.sqrt(counts.sum(axis=1)), scaled=True)
    yield from _regional(small)
    pairs = slice(MARGIN - 1, count - MARGIN)
    yield from _unexplained_by_motion(luma[pairs], across[pairs], down[pairs])
    yield from _best_shift((across + down)[pairs])


def frame_signals(chunks: Iterable[Packed]) -> Iterator[Float[np.ndarray, "frame signal"]]:
    for packed in with_context(chunks, MARGIN):
        yield np.column_stack(list(_signals(packed))).astype(np.float32, copy=False)
