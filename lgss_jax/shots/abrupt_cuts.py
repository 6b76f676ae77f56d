"""Cuts that need no learning. The network takes fast montages for jerky motion, and cards for fades."""

import numpy as np
from jaxtyping import Bool, Float

from lgss_jax.shots.comparisons import LAGS
from lgss_jax.shots.signals import SignalTable, signal

_BLANK_VARIANCE = 1e-4  # The luma of a plain card varies by less than 1% of its range.
_LEAST_JUMP = 2e-3  # In mean squared difference: about 10 levels in every pixel.
_JUMP_OVER_NEIGHBOURS = 30  # Motion changes the frames on either side too.
_LEAST_SHAPE_DISTANCE = 0.5  # A change of light keeps the shapes.
_LEAST_HISTOGRAM_DISTANCE = 0.2  # A jerk of the camera keeps the colours.
_LONGEST_FLASH = 8  # In frames.
_LASTING_SHARE = 0.1  # After a flash, less than this share of the jump remains.


def is_blank(signals: SignalTable) -> Bool[np.ndarray, " frame"]:
    """The frames of one plain colour."""
    return signal(signals, "shapes/energy") < np.log(_BLANK_VARIANCE)


def abrupt_cuts(signals: SignalTable) -> Bool[np.ndarray, " frame"]:
    """Lone jumps to other shapes and other colours that do not come back. The ends lack context."""
    jump = _pixel_distance(signals, lag=1)
    neighbours = np.maximum(np.roll(jump, 1), np.roll(jump, -1))
    is_lone_jump = (jump > _LEAST_JUMP) & (jump > _JUMP_OVER_NEIGHBOURS * neighbours)

    blank = is_blank(signals)
    between_cards = blank & np.roll(blank, 1)
    other_shapes = signal(signals, "shapes/cosine_distance_1") > np.log(_LEAST_SHAPE_DISTANCE)
    other_colours = signal(signals, "quadrant_histograms/cosine_distance_1") > np.log(
        _LEAST_HISTOGRAM_DISTANCE
    )
    return is_lone_jump & (other_shapes | between_cards) & other_colours & _lasts(signals, jump)


def _pixel_distance(signals: SignalTable, lag: int) -> Float[np.ndarray, " frame"]:
    luma = np.exp(signal(signals, f"luma/distance_{lag}"))
    chroma = np.exp(signal(signals, f"chroma/distance_{lag}"))
    return luma + chroma


def _lasts(signals: SignalTable, jump: Float[np.ndarray, " frame"]) -> Bool[np.ndarray, " frame"]:
    """Whether every nearby pair of frames with the jump between them differs too."""
    lasts = np.ones(len(jump), bool)
    for lag in LAGS:
        if lag <= _LONGEST_FLASH:
            distance = _pixel_distance(signals, lag)
            for offset in range(-(lag // 2), (lag + 1) // 2):
                lasts &= np.roll(distance, -offset) > _LASTING_SHARE * jump
    return lasts
