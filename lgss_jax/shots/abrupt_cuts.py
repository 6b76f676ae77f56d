"""Cuts that need no learning. The network takes fast montages for jerky motion, and cards for fades."""

import numpy as np
from jaxtyping import Bool, Float

from lgss_jax.shots import signals as columns

_LONGEST_FLASH = 8


def is_blank(signals: Float[np.ndarray, "frame signal"]) -> Bool[np.ndarray, " frame"]:
    return signals[:, columns.CONTRAST] < np.log(1e-4)


def abrupt_cuts(signals: Float[np.ndarray, "frame signal"]) -> Bool[np.ndarray, " frame"]:
    """Lone jumps to other shapes and other colours that do not come back. The ends lack context."""
    distances = np.exp(
        signals[:, np.add.outer([columns.LUMA, columns.CHROMA], range(len(columns.LAGS)))]
    ).sum(1)
    jump, blank = distances[:, 0], is_blank(signals)
    found = (jump > 2e-3) & (jump > 30 * np.maximum(np.roll(jump, 1), np.roll(jump, -1)))
    found &= (signals[:, columns.SHAPES] > np.log(0.5)) | (blank & np.roll(blank, 1))
    found &= signals[:, columns.HISTOGRAMS] > np.log(0.2)
    for lag, across in zip(columns.LAGS, distances.T, strict=True):
        if lag <= _LONGEST_FLASH:
            # Every pair of frames this far apart, with the cut between them, must differ too.
            for offset in range(-(lag // 2), (lag + 1) // 2):
                found &= np.roll(across, -offset) > 0.1 * jump
    return found
