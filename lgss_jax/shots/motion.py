"""Signals that tell movement within a shot from a change of shot."""

import numpy as np
from jaxtyping import Float

from lgss_jax.shots.comparisons import MARGIN, NOISE, Signals, mean_product, ranked, shifted
from lgss_jax.shots.pictures import SIZE, Images, Pictures, as_rows, block_means

# Of the 16 blocks sorted by their change, those that are reported. A cut moves even the stillest.
_MOTION_RANKS = (0, 3, 7, 11, 15)
_REGION_RANKS = (1, 5, 14)
_REGION_REACHES = (1, 3, 8, 24)
_STRUCTURE_LAGS = (1, 8, 32)
_STRUCTURE_RANKS = (1, 4, 8, 14)
_FAINT_DETAIL = 2e-5  # A block with less energy than this has no structure to compare.
_LEAST_PATH = 1e-3  # These two keep the ratios and logs of a still picture finite.
_LEAST_BLOCK_CHANGE = 2e-3
_DAMPING = 1.01  # Keeps the shift solvable in a block whose edges all run one way.
_LEAST_EDGE_ENERGY = 1e-4
_CORRELATION_CEILING = 1.01  # Just above a perfect match, so that the log is finite.

# The Fourier transform wraps around, so the picture's borders are faded out first.
_WINDOW = np.hanning(SIZE + 2)[1:-1] ** 0.5
_TAPER = np.outer(_WINDOW, _WINDOW).astype(np.float32)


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
    detail, frames = pictures.detail, pictures.frames
    energy = block_means(detail * detail) + _FAINT_DETAIL
    for lag in _STRUCTURE_LAGS:
        earlier, later = -((lag + 1) // 2), lag // 2
        product = block_means(shifted(detail, earlier, frames) * shifted(detail, later, frames))
        energies = shifted(energy, earlier, frames) * shifted(energy, later, frames)
        distance = np.log(_CORRELATION_CEILING - (product + _FAINT_DETAIL) / np.sqrt(energies))
        yield from ranked(f"regions/structure_{lag}", distance, _STRUCTURE_RANKS)


def local_motion(pictures: Pictures) -> Signals:
    """Per block, the change since the last frame, and the residual once the best small shift is taken out.

    The shift is the least-squares solution of Lucas and Kanade. As in their equations, x and y are the
    gradients, t is the change in time, and xt is a block's mean of x * t.
    """
    luma = _from_previous_frame(pictures.luma)
    across, down = map(_from_previous_frame, pictures.gradients)
    x, y, t = across[1:] + across[:-1], down[1:] + down[:-1], luma[1:] - luma[:-1]
    xx = block_means(x * x) * _DAMPING + NOISE
    yy = block_means(y * y) * _DAMPING + NOISE
    xy, xt, yt, tt = block_means(x * y), block_means(x * t), block_means(y * t), block_means(t * t)

    explained = (yy * xt**2 - 2 * xy * xt * yt + xx * yt**2) / (xx * yy - xy**2)
    residual = np.maximum(tt - explained, 0)
    change = tt + NOISE
    yield from ranked("motion/change", np.log(change), _MOTION_RANKS)
    yield from ranked("motion/residual_per_edge", np.log((residual + NOISE) / (xx + yy)), _MOTION_RANKS)
    yield from ranked("motion/residual_share", np.log((residual + NOISE) / change), _MOTION_RANKS)
    yield "motion/residual", np.log(residual.mean(axis=1) + NOISE)

    change_of_light = block_means(t) ** 2
    yield "motion/lighting_share", change_of_light.sum(axis=1) / change.sum(axis=1)


def global_motion(pictures: Pictures) -> Signals:
    """The mismatch with the last frame at the best shift of the whole picture. It stays low in a fast pan."""
    across, down = map(_from_previous_frame, pictures.gradients)
    edges = (across + down) * _TAPER
    spectra = np.fft.rfft2(edges, norm="ortho")  # With the default norm, NumPy works in float64.
    products = np.fft.irfft2(spectra[1:] * spectra[:-1].conj(), norm="ortho")
    lengths = np.sqrt(np.einsum("fyx,fyx->f", edges, edges) + _LEAST_EDGE_ENERGY)
    correlation = SIZE * products.max(axis=(1, 2)) / (lengths[1:] * lengths[:-1])
    yield "motion/shifted_distance", np.log(_CORRELATION_CEILING - correlation)


def _from_previous_frame(images: Images) -> Float[np.ndarray, "1+inner size size"]:
    """The frames between the margins, and the one before them."""
    return images[MARGIN - 1 : -MARGIN]
