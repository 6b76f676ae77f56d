"""The labels that the network gives to frames, and the transitions that they stand for."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from lgss_jax.shots.transitions import Transition, runs

KINDS = ("none", "cut", "dissolve", "wipe", "fade")
"""A frame's label is an index into these. A cut is labelled on the first frame of the new shot."""
NONE = KINDS.index("none")
CUT = KINDS.index("cut")
FADE = KINDS.index("fade")

Probabilities = Float[np.ndarray, "frame kind"]

_POSSIBLE = 0.25  # Frames this likely to be in a transition are looked at together.
_LIKELY = 0.5
_LEAST_SHARED_CUT = 0.3  # The total that a cut needs when no single frame is likely.


class _Requirement(NamedTuple):
    peak_probability: float
    likely_frames: int


_REQUIREMENTS = {
    "dissolve": _Requirement(peak_probability=0.75, likely_frames=1),
    # Real wipes are far rarer than generated ones, and things that cross the picture resemble them.
    "wipe": _Requirement(peak_probability=0.95, likely_frames=5),
    "fade": _Requirement(peak_probability=0.6, likely_frames=1),
}


def read_transitions(probabilities: Probabilities, blank: Bool[np.ndarray, " frame"]) -> list[Transition]:
    """Turns each run of frames that may be in a transition into one, or into its cuts."""
    found = []
    for first, last in runs(_possible_frames(probabilities, blank)):
        run = probabilities[first : last + 1]
        kind = int(_likeliest_transition(run.sum(axis=0)))
        if kind == CUT or first == last:
            found += _cuts(run, first)
        elif first > 0 and last < len(probabilities) - 1:  # A fade at either end joins no two shots.
            found += _gradual(KINDS[kind], run, first)
    return [transition for transition in found if transition.first_frame > 0]


def _in_transition(probabilities: Probabilities) -> Float[np.ndarray, " frame"]:
    return 1 - probabilities[:, NONE]


def _likeliest_transition(probabilities: Float[np.ndarray, "*frame kind"]) -> Int[np.ndarray, "*frame"]:
    """The likeliest label after "none"."""
    return CUT + probabilities[..., CUT:].argmax(axis=-1)


def _possible_frames(
    probabilities: Probabilities, blank: Bool[np.ndarray, " frame"]
) -> Bool[np.ndarray, " frame"]:
    in_transition = _in_transition(probabilities)
    possible = in_transition > _POSSIBLE
    # A fade out, the blank after it and a fade in are one transition, however long the blank lasts.
    fading = (in_transition > _LIKELY) & (_likeliest_transition(probabilities) == FADE)
    for first, last in runs(blank):
        if fading[max(first - 1, 0) : last + 2].any():
            possible[first : last + 1] = True
    return possible


def _cuts(run: Probabilities, first_frame: int) -> list[Transition]:
    def cut(offset: int, confidence: float) -> Transition:
        return Transition("cut", first_frame + offset, first_frame + offset, confidence)

    likely = np.flatnonzero(run[:, CUT] > _LIKELY).tolist()
    if likely:
        in_transition = _in_transition(run)
        return [cut(offset, float(in_transition[offset])) for offset in likely]
    # Doubt about which of two frames starts the shot is no doubt about the cut.
    total = min(1.0, float(run[:, CUT:].sum()))
    if total > _LEAST_SHARED_CUT:
        return [cut(int(run[:, CUT].argmax()), total)]
    return []


def _gradual(kind: str, run: Probabilities, first_frame: int) -> list[Transition]:
    """The transition over the run's likely frames, or nothing if the run is too weak for its kind."""
    in_transition = _in_transition(run)
    peak = float(in_transition.max())
    likely = first_frame + np.flatnonzero(in_transition > _LIKELY)
    required = _REQUIREMENTS[kind]
    if peak > required.peak_probability and len(likely) >= required.likely_frames:
        return [Transition(kind, int(likely[0]), int(likely[-1]), peak)]
    return []
