"""Signals that tell movement within a shot from a change of shot."""

import numpy as np
from jaxtyping import Float

from lgss_jax.shots.comparisons import MARGIN, NOISE, Signals, mean_product, ranked, shifted, straddling
from lgss_jax.shots.pictures import SIZE, Images, Pictures, as_rows, block_means, gradients

# Of the 16 blocks sorted by their change, those that are reported. A cut moves even the stillest.
_MOTION_RANKS = (0, 3, 7, 11, 15)
_REGION_RANKS = (1, 5, 14)
_REGION_REACHES = (1, 3, 8, 24)
_STRUCTURE_LAGS = (1, 8, 32)
_STRUCTURE_RANKS = (1, 4, 8, 14)
_SLOW_LAGS = (4, 12)  # From one frame to the next, a slow dissolve or drift is lost in the noise.
_SHIFT_LAGS = (1, *_SLOW_LAGS)
_FAINT_DETAIL = 2e-5  # A block with less energy than this has no structure to compare.
_LEAST_PATH = 1e-3  # These two keep the ratios and logs of a still picture finite.
_LEAST_BLOCK_CHANGE = 2e-3
_DAMPING = 1.01  # Keeps the shift solvable in a block whose edges all run one way.
_LEAST_EDGE_ENERGY = 1e-4
_CORRELATION_CEILING = 1.01  # Just above a perfect match, so that the log is finite.

# The Fourier transform wraps around, so the picture's borders are faded out first.
_WINDOW = np.hanning(SIZE + 2)[1:-1] ** 0.5
_TAPER = np.outer(_WINDOW, _WINDOW).astype(np.float32)
_OFFSETS = np.abs(np.fft.fftfreq(SIZE))  # Of each row or column of a correlation, in picture widths.
_SHIFT_LENGTHS = np.hypot.outer(_OFFSETS, _OFFSETS).ravel()


def regional_change(pictures: Pictures) -> Signals:
    """How much of the picture changes over longer spans, and whether each part changes only once.

    In a wipe, each pixel changes either before a frame or after it, and goes straight to its new value.
    """
    luma, frames = pictures.coarse_luma, pictures.frames
    steps = as_rows(np.abs(luma[1:] - luma[:-1])).mean(axis=1)
    travelled = np.append(0, steps.cumsum(dtype=float))
    now = shifted(luma, 0, frames)
    for reach in _REGION_REACHES:
        earlier, later = shifted(luma, -reach, frames), shifted(luma, reach, frames)
        before, after = as_rows(np.abs(now - earlier)), as_rows(np.abs(later - now))
        energies = (mean_product(before, before) + NOISE) * (mean_product(after, after) + NOISE)
        yield f"regions/overlap_{reach}", mean_product(before, after) / np.sqrt(energies)

        change = np.abs(later - earlier)
        path = shifted(travelled, reach, frames) - shifted(travelled, -reach, frames)
        yield f"regions/directness_{reach}", as_rows(change).mean(axis=1) / (path + _LEAST_PATH)

        block_change = np.log(block_means(change) + _LEAST_BLOCK_CHANGE)
        yield from ranked(f"regions/change_{reach}", block_change, _REGION_RANKS)

        bend, span = earlier + later - 2 * now, block_means(change * change)
        unlike_a_blend = np.log((block_means(bend * bend) + _FAINT_DETAIL) / (span + _FAINT_DETAIL))
        yield from ranked(f"regions/bend_{reach}", unlike_a_blend, _REGION_RANKS)


def regional_structure(pictures: Pictures) -> Signals:
    """How well each block's detail survives. Light, smoke and a passing figure leave some blocks alike."""
    detail = pictures.detail
    energy = block_means(detail * detail) + _FAINT_DETAIL
    for lag in _STRUCTURE_LAGS:
        product = block_means(np.multiply(*straddling(detail, lag)))
        energies = np.multiply(*straddling(energy, lag))
        distance = np.log(_CORRELATION_CEILING - (product + _FAINT_DETAIL) / np.sqrt(energies))
        yield from ranked(f"regions/structure_{lag}", distance, _STRUCTURE_RANKS)


def local_motion(pictures: Pictures) -> Signals:
    """How much of the change a small shift explains: since the last frame, and coarsely over longer spans."""
    yield from _small_shifts("motion", pictures.luma, pictures.gradients, lag=1)
    coarse_gradients = gradients(pictures.coarse_luma)
    for lag in _SLOW_LAGS:
        yield from _small_shifts(f"motion_{lag}", pictures.coarse_luma, coarse_gradients, lag)


def _small_shifts(name: str, luma: Images, slopes: tuple[Images, Images], lag: int) -> Signals:
    """Per block, the change over `lag` frames, and the residual once the best small shift is taken out.

    The shift is the least-squares solution of Lucas and Kanade. As in their equations, x and y are the
    gradients, t is the change in time, and xt is a block's mean of x * t.
    """
    x, y = (np.add(*straddling(slope, lag)) for slope in slopes)
    t = np.subtract(*straddling(luma, lag))
    moments = np.stack([block_means(a * b) for a, b in [(x, x), (y, y), (x, y), (x, t), (y, t), (t, t)]])
    xx, yy, *_, tt = moments + NOISE
    residual = _residual(moments)
    yield from ranked(f"{name}/change", np.log(tt), _MOTION_RANKS)
    yield from ranked(f"{name}/residual_per_edge", np.log(residual / (xx + yy)), _MOTION_RANKS)
    yield from ranked(f"{name}/residual_share", np.log(residual / tt), _MOTION_RANKS)
    change = tt.mean(axis=1)
    yield f"{name}/residual_share", np.log(residual.mean(axis=1) / change)
    yield f"{name}/residual_share_of_one_shift", np.log(_residual(moments.mean(axis=2)) / change)
    yield f"{name}/lighting_share", (block_means(t) ** 2).mean(axis=1) / change


def _residual(moments: Float[np.ndarray, "6 *block"]) -> Float[np.ndarray, "*block"]:
    xx, yy, xy, xt, yt, tt = moments
    xx, yy = xx * _DAMPING + NOISE, yy * _DAMPING + NOISE
    explained = (yy * xt**2 - 2 * xy * xt * yt + xx * yt**2) / (xx * yy - xy**2)
    return np.maximum(tt - explained, 0) + NOISE


def global_motion(pictures: Pictures) -> Signals:
    """The best shift of the whole picture, and the mismatch that is left. In a pan, that stays low."""
    margin = max(_SHIFT_LAGS) // 2
    across, down = (slope[MARGIN - margin : margin - MARGIN] for slope in pictures.gradients)
    edges = (across + down) * _TAPER
    spectra = np.fft.rfft2(edges, norm="ortho")  # With the default norm, NumPy works in float64.
    lengths = np.sqrt(np.vecdot(as_rows(edges), as_rows(edges)) + _LEAST_EDGE_ENERGY)
    for lag in _SHIFT_LAGS:
        earlier, later = straddling(spectra, lag, margin)
        products = as_rows(np.fft.irfft2(later * earlier.conj(), norm="ortho"))
        correlation = SIZE * products.max(axis=1) / np.multiply(*straddling(lengths, lag, margin))
        yield f"shift_{lag}/distance", np.log(_CORRELATION_CEILING - correlation)
        # A poor match lies anywhere, so its length counts for as little.
        yield f"shift_{lag}/length", np.sqrt(_SHIFT_LENGTHS[products.argmax(axis=1)]) * correlation
