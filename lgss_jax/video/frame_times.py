"""When each frame starts, from timestamps that may be missing, out of order or wrong."""

import math

import numpy as np
from jaxtyping import Float

_REORDERED_SHARE = 0.05  # If more of the timestamps go backwards, they are in the order of storage.
_HELD_FRAME = 1.5  # A frame that is this many usual steps long was held.
_SLIP_FRAMES = 32  # A clock that comes back within this many frames had slipped, not restarted.


def frame_times(
    stamps: Float[np.ndarray, " frame"],
    fps: float,
    last_length: float = 0.0,
    next_stamp: float = math.nan,
    longest_step: float = math.inf,
) -> Float[np.ndarray, " frame+1"]:
    """Seconds from the first frame to the start of each, and to the end of the last.

    A missing stamp, a clock that restarts and a step of `longest_step` or more each count as one usual step.

    Args:
      stamps: In seconds and in the order of display; NaN where there was none.
      fps: The stated rate, for a video whose stamps give none.
      last_length: The stated length of the last frame.
      next_stamp: That of the frame after the last, if the video goes on.
    """
    is_reordered = np.sum(np.diff(stamps) < 0) > _REORDERED_SHARE * len(stamps)
    if is_reordered:  # As in AVI.
        stamps = np.sort(stamps)
    steps = np.diff(stamps)
    forward = steps[steps > 0]
    usual = float(np.median(forward)) if len(forward) else last_length or 1 / fps
    if is_reordered or math.isnan(next_stamp):
        last_step = last_length if last_length > _HELD_FRAME * usual else usual
    else:
        last_step = next_stamp - stamps[-1]
    steps = _without_slips(np.append(steps, last_step), usual)
    steps = np.where((steps > 0) & (steps < longest_step), steps, usual)
    return np.append(0.0, np.cumsum(steps))


def _without_slips(steps: Float[np.ndarray, " frame"], usual: float) -> Float[np.ndarray, " frame"]:
    """Shortens the long steps that only make up for a step back nearby.

    A few frames with wrong stamps, as in MPEG program streams and damaged broadcasts, would otherwise
    delay all that follow.
    """
    steps = steps.copy()
    held = np.flatnonzero(steps > _HELD_FRAME * usual)
    if not len(held):
        return steps
    for back in np.flatnonzero(steps <= 0):
        first, stop = np.searchsorted(held, [back - _SLIP_FRAMES, back + _SLIP_FRAMES])
        near = held[first:stop]
        lost = usual - steps[back]
        if np.sum(steps[near] - usual) < lost - usual / 2:
            continue  # The clock does not come back.
        for long in sorted(near, key=lambda index: abs(index - back)):
            repaid = min(steps[long] - usual, lost)
            steps[long] -= repaid
            lost -= repaid
    return steps
